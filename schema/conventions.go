package schema

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

func builtinConventions() map[string]Convention {
	return map[string]Convention{
		"snake_case": {Identifier: snakeCase},
		"duck_case":  {Identifier: duckCase, CaseSensitive: true},
		"direct":     {Identifier: unsafeInDirect.Replace, Separator: "▶", CaseSensitive: true},
		"sql_cs_v1":  {Identifier: sqlName, CaseSensitive: true},
		"sql_ci_v1":  {Identifier: func(name string) string { return strings.ToLower(sqlName(name)) }},
	}
}

func reducesToASCII(convention string) bool {
	return convention == "snake_case" || convention == "sql_cs_v1" || convention == "sql_ci_v1"
}

var (
	unsafeInDirect = strings.NewReplacer("\n", "_", "\r", "_", "'", "_", `"`, "_", "▶", "_")
	unsafeInDuck   = strings.NewReplacer("\n", "_", "\r", "_", `"`, "_")
	symbols        = strings.NewReplacer("+", "x", "-", "_", "*", "x", "@", "a", "|", "l")

	notASCIIWord = regexp.MustCompile(`[^a-zA-Z\p{Nd}_]+`)
	beyondASCII  = regexp.MustCompile(`[^[:ascii:]\p{Nd}]`)
	notAnyWord   = regexp.MustCompile(`[^\p{L}\p{M}\p{Nd}_]+`)
	underscores  = regexp.MustCompile(`__+`)
	beforeWord   = regexp.MustCompile(`([^_])([A-Z][a-z]+)`)
	beforeUpper  = regexp.MustCompile(`([a-z0-9])([A-Z])`)
)

// isSnakeCase spares most names the patterns, which each chunk would run for each of its columns.
func isSnakeCase(name string) bool {
	isOther := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '_' }
	return !strings.ContainsFunc(name, isOther) && !strings.HasSuffix(name, "_") && !strings.Contains(name, "__")
}

func snakeCase(name string) string {
	if isSnakeCase(name) {
		return guardDigit(name)
	}
	name = notInName(name).ReplaceAllString(symbols.Replace(name), "_")
	name = beforeWord.ReplaceAllString(name, "${1}_${2}")
	name = beforeUpper.ReplaceAllString(name, "${1}_${2}")
	name = guardDigit(strings.ToLower(name))
	// A trailing underscore would run into the separator of a path.
	trimmed := strings.TrimRight(name, "_")
	name = trimmed + strings.Repeat("x", len(name)-len(trimmed))
	return underscores.ReplaceAllString(name, "_")
}

func duckCase(name string) string {
	return underscores.ReplaceAllString(unsafeInDuck.Replace(name), "_")
}

func sqlName(name string) string {
	name = guardDigit(notInName(name).ReplaceAllString(name, "_"))
	if name != "_" {
		name = strings.TrimRight(name, "_")
	}
	return underscores.ReplaceAllString(name, "_")
}

// notInName matches what becomes an underscore. A name written wholly in another
// script keeps its letters, since nothing would be left of it otherwise.
func notInName(name string) *regexp.Regexp {
	isASCIILetter := func(r rune) bool { return r < utf8.RuneSelf && unicode.IsLetter(r) }
	if strings.ContainsFunc(name, unicode.IsLetter) && !strings.ContainsFunc(name, isASCIILetter) {
		return notAnyWord
	}
	return notASCIIWord
}

func guardDigit(name string) string {
	if first, _ := utf8.DecodeRuneInString(name); unicode.IsDigit(first) {
		return "_" + name
	}
	return name
}
