package forge

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"tfstate/internal/api/jsonlimit"
	"tfstate/internal/problem"
)

const (
	// maxAnswer limits the body of one answer. A page of changed files has their diffs.
	maxAnswer = 16 << 20
	// maxValues is several times what GitHub sends in a page of pull requests.
	maxValues = 200_000
	// usualWait is for a forge that limits the rate and does not say for how long.
	usualWait = time.Minute
	maxWait   = time.Hour
)

// RateLimited is the failure of a request that may be made again later.
type RateLimited struct{ Wait time.Duration }

func (RateLimited) Error() string { return "the forge limits the rate of requests, so they wait" }

// refusal is an answer that is no success. It quotes nothing of the answer, which may repeat the request.
type refusal struct {
	host   string
	status int
}

func (r refusal) Error() string { return fmt.Sprintf("the forge at %s answered %d", r.host, r.status) }

// transport turns every answer that is no success into an error. So no library follows a redirect, waits or tries again.
type transport struct{}

func (transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 == 2 {
		return withinLimits(response)
	}
	defer response.Body.Close()
	if wait, limited := waitOf(response); limited {
		return nil, RateLimited{Wait: min(max(wait, time.Second), maxWait)}
	}
	return nil, refusal{host: request.URL.Host, status: response.StatusCode}
}

// withinLimits reads the whole body, so that no library decodes one that is too large.
func withinLimits(response *http.Response) (*http.Response, error) {
	body := response.Body
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, maxAnswer+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxAnswer {
		return nil, fmt.Errorf("its answer is larger than the limit of %s", problem.Size(maxAnswer))
	}
	if err := jsonlimit.Check("its answer", text, maxValues); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(text))
	return response, nil
}

// waitOf reports whether an answer says that the rate is limited, and for how long. GitHub may say so with a 403.
func waitOf(response *http.Response) (wait time.Duration, limited bool) {
	header := response.Header
	if seconds, err := strconv.Atoi(header.Get("Retry-After")); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	for _, prefix := range []string{"X-RateLimit-", "RateLimit-"} {
		reset, err := strconv.ParseInt(header.Get(prefix+"Reset"), 10, 64)
		if err == nil && header.Get(prefix+"Remaining") == "0" {
			return time.Until(time.Unix(reset, 0)), true
		}
	}
	return usualWait, response.StatusCode == http.StatusTooManyRequests || isSecondaryLimit(response)
}

// hasStatus reports whether the forge has refused a request with this status.
func hasStatus(err error, status int) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && refused.status == status
}

// plain words a library's error for a person. It leaves nil as it is.
func plain(err error) error {
	if err == nil {
		return nil
	}
	if limited, ok := errors.AsType[RateLimited](err); ok {
		return problem.New(problem.Unavailable, "%w", limited)
	}
	refused, ok := errors.AsType[refusal](err)
	switch {
	case !ok:
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return problem.New(problem.Unavailable, "the forge's API cannot be used: %w", err)
	case refused.status == http.StatusUnauthorized || refused.status == http.StatusForbidden:
		return problem.New(problem.Invalid, "%w: the token has expired, or may not do that", refused)
	case refused.status == http.StatusNotFound:
		return problem.New(problem.NotFound, "%w: there is no such repository or pull request, or the token may not see it", refused)
	case refused.status/100 == 3:
		return problem.New(problem.Invalid, "%w: the repository has moved, or the url is wrong", refused)
	case refused.status/100 == 4:
		return problem.New(problem.Invalid, "%w", refused)
	}
	return problem.New(problem.Unavailable, "%w", refused)
}
