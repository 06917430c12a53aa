package fork

import (
	"context"
	"fmt"
	"io"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/problem"
	"tfstate/internal/state"
)

// Adopt gives a state, a secret or a token what it had on the forked member, and takes it off the list.
func (s *Service) Adopt(ctx context.Context, caller auth.Caller, id string) (api.Resolved, error) {
	found, err := s.find(ctx, caller, id)
	if err != nil {
		return api.Resolved{}, err
	}
	out := api.Resolved{Kept: found.kept}
	if found.writes != nil {
		out.Message, err = s.adoptWrites(ctx, caller, *found.writes)
		return out, err
	}
	out.Message, err = s.adoptItem(ctx, caller, id, found.item)
	if err != nil {
		return out, err
	}
	return out, s.drop(ctx, caller.Actor, "fork.adopt", id, found.item)
}

// Dismiss takes something off the list. Refused writes stay in their history, and anything else is deleted.
func (s *Service) Dismiss(ctx context.Context, caller auth.Caller, id string) (api.Resolved, error) {
	found, err := s.find(ctx, caller, id)
	if err != nil {
		return api.Resolved{}, err
	}
	out := api.Resolved{Kept: found.kept, Message: fmt.Sprintf("Dismissed %s. The %s %s is unchanged.", id, found.kept.Kind, found.kept.Name)}
	if found.writes != nil {
		out.Message = fmt.Sprintf("Dismissed the fork's writes to %s. They stay in its history.", found.kept.Name)
		return out, s.dismissWrites(ctx, caller, *found.writes)
	}
	return out, s.drop(ctx, caller.Actor, "fork.dismiss", id, found.item)
}

func (s *Service) adoptWrites(ctx context.Context, caller auth.Caller, writes state.ForkedWrites) (string, error) {
	if writes.Current == 0 {
		return "", problem.New(problem.Conflict, "none of the writes to %s that await a decision was current on member %s", writes.Name, writes.Member).
			Hint("dismiss them, or choose one from `tfstate state history %s` for `tfstate state rollback`", writes.Name.Arg())
	}
	out, err := s.States.Rollback(ctx, caller, writes.Name, writes.Current)
	if err != nil {
		return "", err
	}
	message := fmt.Sprintf("%s now has the content of version %d, as version %d. The other versions stay in its history.",
		writes.Name, writes.Current, out.Version.Version)
	return message, s.dismissWrites(ctx, caller, writes)
}

func (s *Service) dismissWrites(ctx context.Context, caller auth.Caller, writes state.ForkedWrites) error {
	for _, number := range writes.Numbers {
		if _, err := s.States.Dismiss(ctx, caller, writes.Name, number); err != nil {
			return err
		}
	}
	return nil
}

// adoptItem returns a sentence that says what it did.
func (s *Service) adoptItem(ctx context.Context, caller auth.Caller, id string, it item) (string, error) {
	if step := stepByHand(it); step != "" {
		return "", problem.New(problem.Conflict, "%s (%s %s, %s) cannot be adopted", id, it.Kind, it.Name, it.Detail).
			Hint("%s; then run `tfstate cluster fork dismiss %s`", step, id)
	}
	body, err := openContent(ctx, s.Blobs, id, it)
	if err != nil {
		return "", err
	}
	content, err := io.ReadAll(body)
	if err != nil {
		return "", err
	}
	switch {
	case it.Kind == api.KeptSecret:
		stored, err := s.Secrets.Adopt(ctx, caller, it.Name, content, it.Recipe)
		return fmt.Sprintf("Secret %s now has the value from member %s, as version %d.", it.Name, it.Member, stored.Version), err
	case it.Change == api.ChangeDeleted:
		return fmt.Sprintf("Token %s is revoked.", it.Name), s.Tokens.RevokeRecord(ctx, caller, content)
	}
	return fmt.Sprintf("Token %s is good again.", it.Name), s.Tokens.Reinstate(ctx, caller, content)
}

// stepByHand says what takes the place of adopting an item. It is "" for the items that can be adopted.
// A deletion has its own command, which asks first. A chain's records describe runs, and only a run makes them true.
func stepByHand(it item) string {
	deleted := it.Change == api.ChangeDeleted
	switch {
	case it.Kind == api.KeptToken, it.Kind == api.KeptSecret && !deleted:
		return ""
	case it.Kind == api.KeptSecret:
		return "to remove it here too, run `tfstate secret rm " + problem.Arg(it.Name) + "`"
	case it.Kind == api.KeptState:
		return "to delete it here too, run `tfstate state rm " + problem.Arg(it.Name) + "`"
	case it.Kind == api.KeptModule && deleted:
		return "adopt its state, and destroy it again"
	case it.Kind == api.KeptModule:
		return "adopt its state and its secrets, and apply its chain again"
	case it.Kind == api.KeptChain && deleted:
		return "to delete it here too, run `tfstate chain delete " + problem.Arg(it.Name) + "`"
	case it.Kind == api.KeptChain:
		return "adopt its states and its secrets, and submit it again"
	case it.Kind == api.KeptPublished:
		return "`tfstate cluster fork pull` saves it as a tar.gz file; unpack that, and publish it again"
	}
	return "`tfstate cluster fork pull` saves it as a tar file"
}
