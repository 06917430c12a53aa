package offsite

import (
	"context"
	"fmt"
	"time"

	"tfstate/internal/backup/target"
	"tfstate/internal/problem"
)

const (
	// A request may take requestTime, and as long again as its bytes need at slowestRate, in bytes a second.
	requestTime = 15 * time.Second
	slowestRate = 32 << 10
	listingTime = 5 * time.Minute
)

func timeFor(size int64) time.Duration {
	return requestTime + time.Duration(size/slowestRate)*time.Second
}

// within gives a request its time limit. The error does not name the object, so that a lasting failure is logged once.
func within(ctx context.Context, limit time.Duration, request func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := request(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return problem.New(problem.Unavailable, "the target did not answer within %s", limit)
	}
	return err
}

func list(ctx context.Context, t target.Target, dir, after string) (listed []target.Object, err error) {
	err = within(ctx, listingTime, func(ctx context.Context) (err error) {
		listed, err = t.List(ctx, dir, after)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list the objects: %w", err)
	}
	return listed, nil
}

func get(ctx context.Context, t target.Target, o object) (raw []byte, err error) {
	err = within(ctx, timeFor(o.Size), func(ctx context.Context) (err error) {
		raw, err = t.Get(ctx, o.Name)
		return err
	})
	return raw, err
}
