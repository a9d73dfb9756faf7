// Barge loads messy data into well-formed tables. See docs/cli.md.
package main

import (
	"os"

	"github.com/bargehq/barge/internal/app/builtin"
	"github.com/bargehq/barge/internal/app/cli"
	_ "github.com/bargehq/barge/internal/app/heapfloor" // for a faster start
)

func main() { os.Exit(cli.Process(builtin.Connectors())) }
