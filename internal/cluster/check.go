package cluster

import (
	"context"
	"sync"

	"tfstate/internal/api"
)

// Check has every member read its own copy of everything, all at the same time.
func (m *Member) Check(ctx context.Context) ([]api.MemberCheck, error) {
	n, err := m.inQuorum(ctx)
	if err != nil {
		return nil, err
	}
	rows := m.survey(ctx, n, helloRequest{})
	checks := make([]api.MemberCheck, len(rows))
	var wg sync.WaitGroup
	for i, row := range rows {
		wg.Go(func() {
			check, err := api.MemberCheck{Name: row.name}, row.err
			if row.Boot == m.boot {
				check.Inventory, err = m.verify(ctx, nothing{})
			} else if err == nil {
				ctx, cancel := context.WithTimeout(ctx, longCallTimeout)
				defer cancel()
				check.Inventory, err = call[api.Inventory](ctx, m.peers, row.peerAddress, verifyPath, nothing{})
			}
			if err != nil {
				check.Problem, check.Inventory = err.Error(), api.Inventory{Damage: []api.Damage{}}
			}
			checks[i] = check
		})
	}
	wg.Wait()
	return checks, nil
}

func (m *Member) verify(ctx context.Context, _ nothing) (api.Inventory, error) {
	ctx, cancel := context.WithTimeout(ctx, longCallTimeout)
	defer cancel()
	return m.cfg.Verify(ctx)
}
