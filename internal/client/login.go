package client

import (
	"context"
	"net/http"
	"net/url"

	"tfstate/internal/api"
)

// FetchAuthorityUnverified asks servers that are not trusted yet, and so sends no credential.
// Anyone on the way may have written the answer.
func FetchAuthorityUnverified(ctx context.Context, servers []string) (api.Authority, error) {
	c := New(Config{Servers: servers})
	c.http.Transport.(*http.Transport).TLSClientConfig.InsecureSkipVerify = true
	return Call(ctx, c, api.GetAuthority, api.NoParams{})
}

// LastServer is the server that has answered last.
func (c *Client) LastServer() string { return c.cfg.Servers[c.preferred.Load()] }

// ExchangeCode returns the token of the session that a person has allowed in the console. Any member can answer.
func (c *Client) ExchangeCode(ctx context.Context, clientID, redirectURI, code, verifier string) (string, error) {
	form := url.Values{
		"grant_type": {"authorization_code"}, "client_id": {clientID}, "redirect_uri": {redirectURI},
		"code": {code}, "code_verifier": {verifier},
	}
	req := request{
		method: http.MethodPost, path: api.OAuthTokenPath, body: []byte(form.Encode()), mayBeUnknown: true,
		header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}},
	}
	granted, err := readJSON[api.OAuthToken](ctx, c, req)
	return granted.AccessToken, err
}
