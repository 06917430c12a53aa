package target

import (
	"cmp"
	"os"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

const credentialsHint = "it needs the lines [default], aws_access_key_id = KEY and aws_secret_access_key = SECRET"

// s3Credentials come from the file, or else from the variables. No metadata service is ever asked.
func s3Credentials(file string) (*credentials.Credentials, error) {
	if file == "" {
		return credentialsInVariables()
	}
	found := credentials.New(credentialsFile(file))
	_, err := found.GetWithContext(nil)
	return found, err
}

// credentialsInVariables drops the carriage return that a script with Windows line ends leaves in each value.
func credentialsInVariables() (*credentials.Credentials, error) {
	value, _ := new(credentials.EnvAWS).RetrieveWithCredContext(nil) // it never fails
	key := strings.TrimSpace(value.AccessKeyID)
	secret := strings.TrimSpace(value.SecretAccessKey)
	if key == "" || secret == "" {
		return nil, problem.New(problem.Invalid, "there are no credentials").
			Hint("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or name a credentials file")
	}
	return credentials.NewStaticV4(key, secret, strings.TrimSpace(value.SessionToken)), nil
}

// credentialsFile is the credentials.Provider for a file like ~/.aws/credentials. The client's own cannot read UTF-16.
type credentialsFile string

// IsExpired has the file read for each request, so that new credentials need no restart.
func (credentialsFile) IsExpired() bool { return true }

func (f credentialsFile) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	return f.Retrieve()
}

func (f credentialsFile) Retrieve() (credentials.Value, error) {
	text, err := textfile.Read("credentials file", string(f))
	if err != nil {
		return credentials.Value{}, err
	}
	// A secret may have # or ; in it.
	file, err := ini.LoadSources(ini.LoadOptions{SpaceBeforeInlineComment: true}, text)
	if err != nil {
		// The error is dropped, since it may quote a line of the file.
		return credentials.Value{}, problem.New(problem.Invalid, "%s is not in the format of ~/.aws/credentials", f).Hint(credentialsHint)
	}
	name := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	profile := file.Section(name)
	value := credentials.Value{
		AccessKeyID:     profile.Key("aws_access_key_id").Value(),
		SecretAccessKey: profile.Key("aws_secret_access_key").Value(),
		SessionToken:    profile.Key("aws_session_token").Value(),
		SignerType:      credentials.SignatureV4,
	}
	if value.AccessKeyID == "" || value.SecretAccessKey == "" {
		return credentials.Value{}, problem.New(problem.Invalid, "%s has no credentials for the profile %s", f, name).Hint(credentialsHint)
	}
	return value, nil
}
