package command

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"tfstate/internal/problem"
)

// CheckDestination refuses what a rename must not replace, such as a device, and asks before a file is replaced.
func CheckDestination(cmd *cobra.Command, path, example string) error {
	info, err := os.Stat(path)
	exists := err == nil
	switch {
	case exists && !info.Mode().IsRegular():
		return problem.New(problem.Invalid, "%s is not a file", path).Hint("name the file to write, such as %s", example)
	case exists:
		return ConfirmUnchanged(cmd, func() (string, error) { return describeFile(path) }, "Replace %s?", path)
	}
	return nil
}

func describeFile(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d bytes were written to it at %s", info.Size(), LocalTime(info.ModTime())), nil
}
