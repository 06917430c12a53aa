package target

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path"
	"strings"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"tfstate/internal/config"
)

// sftpTarget gives each call a connection of its own, since closing it is the only way to interrupt a call.
type sftpTarget struct {
	address   string
	login     *ssh.ClientConfig
	root      string
	listLimit int
	// idle has the connections that wait for the next call.
	idle chan *sftpConnection
}

type sftpConnection struct {
	socket net.Conn
	client *sftp.Client
}

func openSFTP(cfg config.OffsiteTarget, listLimit int) (*sftpTarget, error) {
	address := net.JoinHostPort(cfg.URL.Hostname(), cmp.Or(cfg.URL.Port(), "22"))
	login, err := sshConfig(cfg, address)
	// The server starts a relative path at the user's home.
	root := strings.TrimPrefix(cfg.URL.Path, "/~/")
	return &sftpTarget{address: address, login: login, root: root, listLimit: listLimit, idle: make(chan *sftpConnection, 2)}, err
}

func (s *sftpTarget) connect(ctx context.Context) (*sftpConnection, error) {
	select {
	case conn := <-s.idle:
		if conn.isAlive(ctx) {
			return conn, nil
		}
		_ = conn.socket.Close()
	default:
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", s.address)
	if err != nil {
		return nil, err
	}
	conn := &sftpConnection{socket: socket}
	defer conn.closeWhenDone(ctx)()
	session, channels, requests, err := ssh.NewClientConn(socket, s.address, s.login)
	if err == nil {
		conn.client, err = sftp.NewClient(ssh.NewClient(session, channels, requests), sftp.UseConcurrentWrites(true))
	}
	if err != nil {
		_ = socket.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return conn, nil
}

func (c *sftpConnection) closeWhenDone(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.socket.Close() })
}

// isAlive is false if the server has closed the connection while it was idle.
func (c *sftpConnection) isAlive(ctx context.Context) bool {
	defer c.closeWhenDone(ctx)()
	_, err := c.client.Getwd()
	return err == nil
}

func (s *sftpTarget) use(ctx context.Context, call func(*sftp.Client) error) error {
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	stop := conn.closeWhenDone(ctx)
	err = call(conn.client)
	if !stop() {
		return context.Cause(ctx)
	}
	select {
	case s.idle <- conn:
	default:
		_ = conn.socket.Close()
	}
	return fileFailure(err)
}

func (s *sftpTarget) Put(ctx context.Context, name string, data []byte) error {
	final := path.Join(s.root, name)
	partial := final + PartialEnding
	return s.use(ctx, func(client *sftp.Client) error {
		if err := client.MkdirAll(path.Dir(final)); err != nil {
			return err
		}
		if err := writeRemote(client, partial, data); err != nil {
			_ = client.Remove(partial) // if that is not allowed, pruning removes it
			return err
		}
		return client.Rename(partial, final)
	})
}

func writeRemote(client *sftp.Client, name string, data []byte) error {
	file, err := client.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	_, err = file.ReadFrom(bytes.NewReader(data))
	_, canSync := client.HasExtension("fsync@openssh.com")
	if err == nil && canSync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (s *sftpTarget) Get(ctx context.Context, name string) (data []byte, err error) {
	err = s.use(ctx, func(client *sftp.Client) error {
		file, err := client.Open(path.Join(s.root, name))
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		if info.Size() < 0 || info.Size() > MaxObject {
			return errObjectTooLarge
		}
		// One large read is sent as many requests at once.
		data = make([]byte, info.Size())
		_, err = file.ReadAt(data, 0)
		return err
	})
	return data, err
}

func (s *sftpTarget) List(ctx context.Context, dir, after string) ([]Object, error) {
	found := listing{limit: s.listLimit}
	err := s.use(ctx, func(client *sftp.Client) error {
		// The client can only read a folder as a whole.
		each := func(dir string, visit func(fs.FileInfo) error) error {
			entries, err := client.ReadDir(path.Join(s.root, dir))
			if err != nil {
				return err
			}
			return visitAll(entries, visit)
		}
		return walk(each, dir, after, &found)
	})
	if err != nil {
		return nil, err
	}
	return found.objects, nil
}

func (s *sftpTarget) Remove(ctx context.Context, name string) error {
	return s.use(ctx, func(client *sftp.Client) error { return unlessMissing(client.Remove(path.Join(s.root, name))) })
}

func (s *sftpTarget) Close() {
	for {
		select {
		case conn := <-s.idle:
			_ = conn.socket.Close()
		default:
			return
		}
	}
}
