package accesscmd

import (
	"context"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/store/keyring"
)

// loginCommand returns the line to hand over with a new token. It cannot fail, since the token has been made by then.
func loginCommand(ctx context.Context, conn *command.Connection) string {
	authority, _ := client.Call(ctx, conn.Client, api.GetAuthority, api.NoParams{})
	if conn.Local != nil {
		return api.LoginCommand(memberURLs(ctx, conn, authority), authority.Fingerprint)
	}
	if authority.Fingerprint == "" {
		return api.LoginCommand(conn.Servers, "")
	}
	// A proxy on the way may show a certificate of its own.
	direct := client.New(client.Config{Servers: conn.Servers, RootCAs: keyring.Pool([]byte(authority.Certificates))})
	authority, _ = client.Call(ctx, direct, api.GetAuthority, api.NoParams{})
	return api.LoginCommand(conn.Servers, authority.Fingerprint)
}

// memberURLs lists the local member, and the others too if their certificates are sure to name their addresses.
func memberURLs(ctx context.Context, conn *command.Connection, authority api.Authority) []string {
	urls := []string{conn.Local.PublicURL}
	if !conn.Local.Clustered || authority.Fingerprint == "" {
		return urls
	}
	status, _ := client.Call(ctx, conn.Client, api.GetCluster, api.NoParams{})
	for _, member := range status.Members {
		if member.Name != conn.Local.Member && member.Address != "" {
			urls = append(urls, "https://"+member.Address)
		}
	}
	return urls
}
