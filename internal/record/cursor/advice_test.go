package cursor

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheAdviceOfEachErrorLoadsEveryRecord(t *testing.T) {
	for _, tt := range []struct {
		wrong, first, second, advice, mended string
		afresh                               bool
	}{
		{wrong: ``, first: `1`, second: `null 2`, advice: `"include"`, mended: `"on_cursor_value_missing":"include"`},
		{wrong: ``, first: `1`, second: `"a" "b"`, advice: "--refresh drop_data", afresh: true},
		{wrong: `"end_value":3`, second: `1 2`, advice: "needs an initial_value", mended: `"initial_value":1,"end_value":3`},
		{wrong: `"initial_value":"1","end_value":3`, second: `1 2`, advice: "give them one type", mended: `"initial_value":1,"end_value":3`},
		{wrong: `"initial_value":3,"end_value":1`, second: `1 2`, advice: "swap them", mended: `"initial_value":1,"end_value":3`},
		{wrong: `"lag":"soon"`, first: `"2025-06-01"`, second: `"2025-06-02"`, advice: "2d", mended: `"lag":"2d"`},
		{wrong: `"lag":"3h"`, first: `5`, second: `4 6`, advice: "give lag as a number", mended: `"lag":3`},
		{wrong: `"lag":1`, first: `"a"`, second: `"b"`, advice: "remove lag"},
	} {
		h := newHistory(t, byU(""))
		if _, err := h.run(1, values(tt.first)); err != nil {
			t.Fatal(err)
		}
		h.hints = newHistory(t, byU(tt.wrong)).hints
		if _, err := h.run(1, values(tt.second)); err == nil || !strings.Contains(err.Error(), tt.advice) {
			t.Errorf("%+v gave %v", tt, err)
		}
		h.hints = newHistory(t, byU(tt.mended)).hints
		if tt.afresh {
			h.stored = nil
		}
		if kept, err := h.run(1, values(tt.second)); err != nil || len(kept) != len(values(tt.second)) {
			t.Errorf("%+v, mended, kept %v (%v)", tt, kept, err)
		}
	}
}

func TestACrowdLoadsOnceWithAnOpenStart(t *testing.T) {
	records := make([]string, maxBoundary+1)
	for i := range records {
		records[i] = fmt.Sprintf(`{"u":1,"a":%d}`, i)
	}
	h := newHistory(t, byU(`"range_start":"open"`))
	for _, want := range []int{len(records), 0} {
		if kept, err := h.run(len(records), records); err != nil || len(kept) != want {
			t.Fatalf("kept %d (%v), want %d", len(kept), err, want)
		}
	}
}
