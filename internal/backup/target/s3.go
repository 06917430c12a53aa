package target

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"tfstate/internal/config"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

const (
	defaultEndpoint = "https://s3.amazonaws.com"
	defaultRegion   = "us-east-1"
	// s3Tries is for the requests that are safe to repeat. The client waits up to a second after each.
	s3Tries = 5
)

type s3 struct {
	client minio.Core
	// uploader tries only once. Callers try again under a new name, so that nothing is ever overwritten.
	uploader  *minio.Client
	transport *http.Transport
	bucket    string
	// prefix is empty, or ends with a slash.
	prefix    string
	listLimit int
}

func openS3(cfg config.OffsiteTarget, listLimit int) (*s3, error) {
	query := cfg.URL.Query()
	endpoint, err := config.ParseS3Endpoint(
		cmp.Or(query.Get("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), defaultEndpoint))
	if err != nil {
		return nil, err
	}
	s := &s3{bucket: cfg.URL.Host, prefix: strings.TrimPrefix(cfg.URL.Path+"/", "/"), listLimit: listLimit}
	credentials, err := s3Credentials(cmp.Or(cfg.CredentialsFile, os.Getenv("AWS_SHARED_CREDENTIALS_FILE")))
	if err != nil {
		return nil, err
	}
	s.transport, err = s3Transport(cmp.Or(cfg.CAFile, os.Getenv("AWS_CA_BUNDLE")))
	if err != nil {
		return nil, err
	}
	// With a region, the client does not ask for the bucket's, which takes one more right.
	region := cmp.Or(query.Get("region"), s3utils.GetRegionFromURL(*endpoint), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), defaultRegion)
	connect := func(tries int) (*minio.Client, error) {
		return minio.New(endpoint.Host, &minio.Options{
			Creds: credentials, Secure: endpoint.Scheme == "https", Transport: s.transport, Region: region, MaxRetries: tries,
		})
	}
	s.client.Client, err = connect(s3Tries)
	if err != nil {
		return nil, err
	}
	s.uploader, err = connect(1)
	return s, err
}

func s3Transport(caFile string) (*http.Transport, error) {
	transport, err := minio.DefaultTransport(true)
	if err != nil || caFile == "" {
		return transport, err
	}
	pem, err := textfile.Read("CA file", caFile)
	if err != nil {
		return nil, err
	}
	transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return transport, nil
}

// failure gives an error its kind.
func (s *s3) failure(err error) error {
	answer := minio.ToErrorResponse(err)
	switch {
	case answer.Code == minio.NoSuchKey:
		return problem.New(problem.NotFound, "%w", err)
	case answer.Code == minio.NoSuchBucket:
		return problem.New(problem.Unavailable, "there is no bucket %s", s.bucket).Hint("create it, or correct the URL")
	case answer.StatusCode == http.StatusForbidden:
		return problem.New(problem.Forbidden, "%w", err).Hint("check the credentials, and what the bucket's policy allows them")
	}
	return err
}

func (s *s3) Put(ctx context.Context, name string, data []byte) error {
	// A bucket with object lock requires the MD5.
	options := minio.PutObjectOptions{DisableMultipart: true, SendContentMd5: true, DisableContentSha256: true}
	_, err := s.uploader.PutObject(ctx, s.bucket, s.prefix+name, bytes.NewReader(data), int64(len(data)), options)
	return s.failure(err)
}

func (s *s3) Get(ctx context.Context, name string) ([]byte, error) {
	body, info, _, err := s.client.GetObject(ctx, s.bucket, s.prefix+name, minio.GetObjectOptions{})
	if err != nil {
		return nil, s.failure(err)
	}
	defer body.Close()
	return readObject(body, info.Size)
}

func (s *s3) List(ctx context.Context, dir, after string) ([]Object, error) {
	options := minio.ListObjectsOptions{Prefix: s.prefix, Recursive: true}
	if dir != "" {
		options.Prefix += dir + "/"
	}
	if after != "" {
		options.StartAfter = s.prefix + after
	}
	found := listing{limit: s.listLimit}
	for info := range s.client.ListObjectsIter(ctx, s.bucket, options) {
		if info.Err != nil {
			return nil, s.failure(info.Err)
		}
		err := found.add(Object{Name: strings.TrimPrefix(info.Key, s.prefix), Size: info.Size, Stored: info.LastModified})
		if err != nil {
			return nil, err
		}
	}
	// The client ends a listing without an error when its context ends.
	return found.objects, context.Cause(ctx)
}

func (s *s3) Remove(ctx context.Context, name string) error {
	return s.failure(s.client.RemoveObject(ctx, s.bucket, s.prefix+name, minio.RemoveObjectOptions{}))
}

func (s *s3) Close() { s.transport.CloseIdleConnections() }
