package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"syscall"
	"time"

	"tfstate/internal/config"
	"tfstate/internal/problem"
)

const (
	maxCallSize = 8 << 20
	// longCallTimeout bounds work that goes through a whole database.
	longCallTimeout = 30 * time.Minute
)

// peerClient makes calls to the members, this one included.
type peerClient struct {
	cfg *Config
	// boot is this process's hello.Boot.
	boot string
	port *peerPort // nil for a lone member
	// ownHello answers in place of the network when this member is the one asked.
	ownHello func(context.Context, helloRequest) (hello, error)
}

// helloResult is the result of asking one peer address for its hello.
type helloResult struct {
	hello
	address string
	// skew is how far its clock is ahead of ours, give or take the time that the answer was under way.
	skew time.Duration
	err  error
}

// askAll asks all the peer addresses at once. The results are in the order of the addresses.
func (p *peerClient) askAll(ctx context.Context, req helloRequest, addresses []string) []helloResult {
	ctx, cancel := context.WithTimeout(ctx, p.cfg.callTimeout())
	defer cancel()
	results := make([]helloResult, len(addresses))
	var wg sync.WaitGroup
	for i, address := range addresses {
		wg.Go(func() { results[i] = p.fetchHello(ctx, req, address) })
	}
	wg.Wait()
	return results
}

func (p *peerClient) askOne(ctx context.Context, req helloRequest, address string) helloResult {
	return p.askAll(ctx, req, []string{address})[0]
}

// askListed asks the members of the member list. The results are in the order of the list.
func (p *peerClient) askListed(ctx context.Context) []helloResult {
	return p.askAll(ctx, helloRequest{}, p.cfg.listedAddresses())
}

func (p *peerClient) fetchHello(ctx context.Context, req helloRequest, address string) helloResult {
	result := helloResult{address: address}
	if p.port == nil || address == p.cfg.peerAddress() {
		result.hello, result.err = p.ownHello(ctx, req)
		return result
	}
	result.hello, result.err = call[hello](ctx, p.port, address, helloPath, req)
	if result.err == nil {
		result.skew = time.Until(result.Time)
	}
	return result
}

// isSelf reports whether it was this very process that answered for the member.
func (p *peerClient) isSelf(member polledMember) bool { return member.Boot == p.boot }

// callLong makes a call that may take long. If the member is this one, it calls handle instead.
func callLong[In, Out any](
	ctx context.Context, peers *peerClient, member polledMember, path string, handle func(context.Context, In) (Out, error), in In,
) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, longCallTimeout)
	defer cancel()
	if peers.isSelf(member) {
		return handle(ctx, in)
	}
	return call[Out](ctx, peers.port, member.peerAddress, path, in)
}

// call makes a call to the member at a peer address. Errors speak of that member as "it".
func call[Out, In any](ctx context.Context, port *peerPort, address, path string, in In) (Out, error) {
	var out Out
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	//nolint:gosec // the address is from the member list or the membership
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, peerURL(address)+path, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	resp, err := port.client.Do(req) //nolint:gosec // as above
	if err != nil {
		return out, unreachable(address, err)
	}
	defer resp.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(resp.Body, maxCallSize))
	if resp.StatusCode != http.StatusOK {
		refusal := errorResponse{Code: problem.Internal, Message: "it answered " + resp.Status}
		_ = decoder.Decode(&refusal)
		return out, problem.New(refusal.Code, "%s", refusal.Message).Hint("%s", refusal.Hint)
	}
	if err := decoder.Decode(&out); err != nil {
		return out, unreachable(address, err)
	}
	return out, nil
}

// extraPrefix begins the paths of Config.Extra.
const extraPrefix = "/tfstate/extra"

// Send makes a request to the Config.Extra of another member. The request's URL has only a path.
func (m *Member) Send(to config.Member, req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL = &url.URL{Scheme: "https", Host: to.PeerAddress(), Path: extraPrefix + req.URL.Path}
	resp, err := m.port.client.Do(req) //nolint:gosec // the address is from the member list
	if err != nil {
		return nil, unreachable(to.PeerAddress(), err)
	}
	return resp, nil
}

func unreachable(address string, err error) error {
	if known, ok := errors.AsType[*problem.Error](err); ok {
		return known
	}
	return problem.New(problem.Unavailable, "it does not answer at %s: %s", address, networkCause(err)).
		Hint("check that it is running, and that no firewall blocks that port")
}

// networkCause leaves out what differs from one try to the next, such as source ports, so that a log can skip repeats.
func networkCause(err error) string {
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Sprintf("the name %s does not resolve", dnsErr.Name)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if os.IsTimeout(err) || errors.Is(err, context.DeadlineExceeded) {
		return "timed out"
	}
	return "the connection failed"
}
