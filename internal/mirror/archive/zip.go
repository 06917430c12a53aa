package archive

import (
	"archive/zip"
	"io"
	"math"

	"tfstate/internal/problem"
)

// maxDirectory limits the list of files in a zip file. Package zip keeps all of that in memory, at five times its size.
const maxDirectory = 4 << 20

// ErrTooManyFiles is the error of OpenZip for a list of files that is past the limit.
var ErrTooManyFiles = problem.New(problem.TooLarge, "its list of files is larger than the limit of %s", problem.Size(maxDirectory))

// OpenZip is zip.NewReader for a file that may list any number of files.
func OpenZip(file io.ReaderAt, size int64) (*zip.Reader, error) {
	limited := &limitedReaderAt{file: file, left: maxDirectory}
	zipped, err := zip.NewReader(limited, size)
	if limited.left < 0 {
		return nil, ErrTooManyFiles
	}
	limited.left = math.MaxInt64
	return zipped, err
}

// limitedReaderAt fails once more than left bytes have been asked for. It is for one goroutine.
type limitedReaderAt struct {
	file io.ReaderAt
	left int64
}

func (l *limitedReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	l.left -= int64(len(p))
	if l.left < 0 {
		return 0, ErrTooManyFiles
	}
	return l.file.ReadAt(p, offset)
}
