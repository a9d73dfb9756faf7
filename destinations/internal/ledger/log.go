package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/bargehq/barge/blobstore"
	"github.com/bargehq/barge/blobstore/folder"
	"github.com/bargehq/barge/destinations"
	"github.com/bargehq/barge/internal/work/together"
)

// entry gives one try its turn to change the dataset. The try's receipt says
// whether it did. Entries are numbered from 1, without gaps.
type entry struct {
	Version int               `json:"v"`
	Number  int64             `json:"-"`
	Load    destinations.Load `json:"load"`
	Plan    string            `json:"plan"`
	// Tables are those that the try fills, empties or drops.
	Tables []string `json:"tables,omitempty"`

	// Latest is the greatest time among the load ids and schema versions so far.
	Latest time.Time `json:"latest"`
	// Schemas holds, by name, the stamp of a version that was the newest at some
	// time before this entry. The search for the newest starts there.
	Schemas map[string]string `json:"schemas,omitempty"`

	// edits is the plan itself, which only the commit that has drafted it knows.
	edits plan
}

// No pipeline's Home holds objects of these names, so a pipeline may be called "log".
func (l *Ledger) entryKey(number int64) string {
	return fmt.Sprintf("%s%s/log/%012d", l.root, Folder, number)
}

// bookmarkKey names an object that holds the number of a recent entry.
func (l *Ledger) bookmarkKey() string { return l.root + Folder + "/log/bookmark" }

// last returns the log's last entry, whose Number is 0 if there is none.
func (l *Ledger) last(ctx context.Context) (entry, error) {
	known, err := l.recentNumber(ctx)
	if err != nil {
		return entry{}, err
	}
	last, err := l.lastFrom(ctx, known)
	if err == nil {
		l.seen.Store(new(last.Number))
	}
	return last, err
}

// recentNumber guesses the number of the last entry.
func (l *Ledger) recentNumber(ctx context.Context) (int64, error) {
	if seen := l.seen.Load(); seen != nil {
		return *seen, nil
	}
	number, err := l.readBookmark(ctx)
	if err == nil {
		l.seen.Store(&number)
	}
	return number, err
}

func (l *Ledger) lastFrom(ctx context.Context, known int64) (entry, error) {
	var marked entry
	var markedErr error
	var isFollowed bool
	err := together.Do(
		func() error { marked, markedErr = l.readEntry(ctx, known); return nil },
		func() (err error) { isFollowed, err = l.exists(ctx, l.entryKey(known+1)); return err },
	)
	switch {
	case err != nil:
		return entry{}, err
	case isFollowed:
		known++
	case errors.Is(markedErr, fs.ErrNotExist):
		known = 0
	default:
		return marked, markedErr
	}
	number, err := l.lastNumber(ctx, known)
	if err != nil {
		return entry{}, err
	}
	return l.readEntry(ctx, number)
}

func (l *Ledger) readEntry(ctx context.Context, number int64) (entry, error) {
	e := entry{Number: number}
	if number == 0 {
		return e, nil
	}
	if err := l.readJSON(ctx, l.entryKey(number), &e); err != nil {
		return e, err
	}
	return e, l.checkVersion(l.entryKey(number), e.Version)
}

// readBookmark returns 0 if there is none. The bookmark only saves requests, so it
// may be old, missing or damaged.
func (l *Ledger) readBookmark(ctx context.Context) (int64, error) {
	data, err := blobstore.ReadAll(ctx, l.store, l.bookmarkKey())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	number, _ := strconv.ParseInt(string(data), 10, 64)
	return max(number, 0), nil
}

func (l *Ledger) writeBookmark(ctx context.Context, number int64) {
	// The load has committed, and a bookmark that stays behind does no harm.
	_ = blobstore.WriteAll(ctx, l.store, l.bookmarkKey(), strconv.AppendInt(nil, number, 10))
}

// lastNumber searches on from a known entry, in steps that double and then halve.
func (l *Ledger) lastNumber(ctx context.Context, known int64) (int64, error) {
	overshot := false
	for step := int64(1); step > 0; {
		found, err := l.exists(ctx, l.entryKey(known+step))
		if err != nil {
			return 0, err
		}
		if found {
			known += step
		}
		overshot = overshot || !found
		if overshot {
			step /= 2
		} else {
			step *= 2
		}
	}
	return known, nil
}

// catchUp returns the log's last entry, once its try has committed or is aborted.
func (l *Ledger) catchUp(ctx context.Context) (entry, error) {
	last, err := l.last(ctx)
	if err != nil || last.Number == 0 {
		return last, err
	}
	if err := l.conclude(ctx, last); err != nil {
		return last, fmt.Errorf("load %s of pipeline %q: %w", last.Load.ID, last.Load.Pipeline, err)
	}
	return last, nil
}

// conclude takes the steps that an entry's own commit has not taken yet.
func (l *Ledger) conclude(ctx context.Context, e entry) error {
	staged, err := blobstore.Keys(ctx, l.store, l.StagingKey(e.Load, ""))
	if err != nil || len(staged) == 0 {
		return err
	}
	// A receipt whose plan is missing would say that the plan was carried out.
	if slices.Contains(staged, l.StagingKey(e.Load, e.Plan)) {
		if err := folder.Sync(l.store, l.entryKey(e.Number)); err != nil {
			return err
		}
		if err := l.decide(ctx, e.Load, receipt{e.Version, e.Plan}); err != nil {
			return err
		}
	}
	_, err = l.settle(ctx, e.Load)
	return err
}
