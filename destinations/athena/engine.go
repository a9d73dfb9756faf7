package athena

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bargehq/barge/destinations/internal/warehouse"
	"github.com/bargehq/barge/internal/fault"
	"github.com/bargehq/barge/internal/sleep"
)

const (
	firstPoll, slowestPoll = 20 * time.Millisecond, time.Second
	stopTimeout            = 5 * time.Second
	// systemError is the category of a failure that is Athena's own.
	systemError = 1
)

// engine runs SQL in Athena.
type engine struct {
	service
	database, workGroup, results string
}

type execution struct {
	ID     string `json:"QueryExecutionId"`
	Status struct {
		State, StateChangeReason string
		AthenaError              struct {
			ErrorCategory int
			Retryable     bool
		}
	}
}

// execute waits for a statement to succeed. If it gives up waiting, it asks Athena to stop.
func (e engine) execute(ctx context.Context, statement string) (execution, error) {
	in := object{
		"QueryString":           statement,
		"QueryExecutionContext": object{"Database": e.database},
		// By this Athena knows a request whose answer was lost, and starts no second query:
		// see https://docs.aws.amazon.com/athena/latest/APIReference/API_StartQueryExecution.html.
		"ClientRequestToken": rand.Text() + rand.Text(),
	}
	if e.workGroup != "" {
		in["WorkGroup"] = e.workGroup
	}
	if e.results != "" {
		in["ResultConfiguration"] = object{"OutputLocation": strings.TrimSuffix(e.results, "/") + "/"}
	}
	var started execution
	if err := e.call(ctx, "StartQueryExecution", in, &started); err != nil {
		return started, err
	}
	ended, err := e.await(ctx, started.ID)
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
		defer cancel()
		_ = e.call(ctx, "StopQueryExecution", object{"QueryExecutionId": started.ID}, nil) // at worst it runs to its end
		return ended, err
	}
	return ended, ended.err()
}

func (e engine) await(ctx context.Context, id string) (execution, error) {
	for pause := firstPoll; ; pause = min(pause*3/2, slowestPoll) {
		if err := sleep.For(ctx, pause); err != nil {
			return execution{}, err
		}
		var out struct{ QueryExecution execution }
		err := e.call(ctx, "GetQueryExecution", object{"QueryExecutionId": id}, &out)
		if state := out.QueryExecution.Status.State; err != nil || state != "QUEUED" && state != "RUNNING" {
			return out.QueryExecution, err
		}
	}
}

func (x execution) err() error {
	status := x.Status
	if status.State == "SUCCEEDED" {
		return nil
	}
	err := fmt.Errorf("query %s in Athena: %s", x.ID, cmp.Or(status.StateChangeReason, status.State))
	lostRace := strings.Contains(status.StateChangeReason, "ICEBERG_COMMIT_ERROR")
	if status.AthenaError.Retryable || status.AthenaError.ErrorCategory == systemError || lostRace {
		return err
	}
	return fault.Refused.Wrap(err)
}

// Exec runs the statements one by one, since Athena takes no more.
func (e engine) Exec(ctx context.Context, script string) error {
	// Split takes a backslash for an escape, which in Athena it is not.
	for _, statement := range warehouse.Split(strings.ReplaceAll(script, `\`, `\\`)) {
		if _, err := e.execute(ctx, strings.ReplaceAll(statement, `\\`, `\`)); err != nil {
			return err
		}
	}
	return nil
}

func (e engine) Rows(ctx context.Context, query string) (all [][]any, err error) {
	err = e.Query(ctx, query, func(_ []string, row []any) error {
		if row != nil {
			all = append(all, row)
		}
		return nil
	})
	return all, err
}

type resultPage struct {
	NextToken string
	ResultSet struct {
		ResultSetMetadata struct{ ColumnInfo []column }
		Rows              []resultRow
	}
}

type resultRow struct {
	Data []struct{ VarCharValue *string }
}

func (r resultRow) values(columns []column) []any {
	values := make([]any, len(columns))
	for i, field := range r.Data[:min(len(r.Data), len(columns))] {
		if field.VarCharValue != nil {
			values[i] = plain(columns[i].Type, *field.VarCharValue)
		}
	}
	return values
}

func (r resultRow) isHeader(names []string) bool {
	return slices.EqualFunc(r.Data, names, func(field struct{ VarCharValue *string }, name string) bool {
		return field.VarCharValue != nil && *field.VarCharValue == name
	})
}

func (e engine) Query(ctx context.Context, query string, yield func(columns []string, row []any) error) error {
	x, err := e.execute(ctx, query)
	if err != nil {
		return err
	}
	in, hasRows := object{"QueryExecutionId": x.ID, "MaxResults": 1000}, false
	for {
		var page resultPage
		if err := e.call(ctx, "GetQueryResults", in, &page); err != nil {
			return err
		}
		columns, rows := page.ResultSet.ResultSetMetadata.ColumnInfo, page.ResultSet.Rows
		var names []string
		for _, c := range columns {
			names = append(names, c.Name)
		}
		// The rows of a SELECT begin with the names of its columns.
		if in["NextToken"] == nil && len(rows) > 0 && rows[0].isHeader(names) {
			rows = rows[1:]
		}
		for _, row := range rows {
			hasRows = true
			if err := yield(names, row.values(columns)); err != nil {
				return err
			}
		}
		switch {
		case page.NextToken != "":
			in["NextToken"] = page.NextToken
		case hasRows:
			return nil
		default:
			return yield(names, nil)
		}
	}
}
