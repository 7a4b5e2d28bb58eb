package nodefs

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"path"
	"strconv"
	"strings"
)

// draftName starts with a dot and has no known extension, so k3s ignores it.
const draftName = ".upstreamsctl-draft"

// Sum is a SHA-256 in hex. The zero value stands for a file that is not there.
type Sum string

// SumOf hashes content.
func SumOf(content []byte) Sum {
	sum := sha256.Sum256(content)
	return Sum(hex.EncodeToString(sum[:]))
}

// Replacing says what a write or a removal expects to find, and what becomes of it.
type Replacing struct {
	Sum          Sum
	BackupSuffix string // empty for no backup
}

// Read gives a file's content, or fs.ErrNotExist.
func (s *Shell) Read(file string) ([]byte, error) {
	text, err := s.on("read", file, nil, "get")
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(text)
}

// Sum hashes a file where it is.
func (s *Shell) Sum(file string) (Sum, error) {
	sum, err := s.on("read", file, nil, "sum")
	return Sum(sum), err
}

// Access says who may read what is made. Its value goes before a function of serve.sh.
type Access string

// The kinds of Access.
const (
	Private Access = ""
	Public  Access = "public "
)

// Write puts content in place by a rename, once all of it is on the disk.
func (s *Shell) Write(access Access, file string, content []byte, old Replacing) error {
	draft := operand(path.Join(path.Dir(file), draftName))
	_, err := s.on("write", file, content, string(access)+"put", draft, strconv.Itoa(len(content)), string(SumOf(content)), string(old.Sum), old.BackupSuffix)
	return err
}

// Ensure makes a file and its folder, unless it holds content already.
func (s *Shell) Ensure(access Access, file string, content []byte) error {
	old, err := s.Sum(file)
	if err != nil || old == SumOf(content) {
		return err
	}
	if _, err := s.on("create", path.Dir(file), nil, string(access)+"create"); err != nil {
		return err
	}
	return s.Write(access, file, content, Replacing{Sum: old})
}

// Remove removes a file.
func (s *Shell) Remove(file string, old Replacing) error {
	_, err := s.on("remove", file, nil, "remove", string(old.Sum), old.BackupSuffix)
	return err
}

// ListPrefixed names the files of a folder whose names begin with prefix.
func (s *Shell) ListPrefixed(dir, prefix string) ([]string, error) {
	said, err := s.on("list", dir, nil, "names", prefix)
	return strings.FieldsFunc(said, func(r rune) bool { return r == '\n' }), err
}

// RemovePrefixed removes the files of a folder whose names begin with prefix.
func (s *Shell) RemovePrefixed(dir, prefix string) error {
	_, err := s.on("remove files in", dir, nil, "sweep", prefix)
	return err
}

// Touch gives a file, if it is there, a new modification time.
func (s *Shell) Touch(file string) error {
	_, err := s.on("touch", file, nil, "touch -c")
	return err
}

// CheckFolder gives nil for a folder that is there, and fs.ErrNotExist for one that is not.
func (s *Shell) CheckFolder(dir string) error {
	_, err := s.on("open", dir, nil, "folder")
	return err
}

// CreateFolder makes a folder that only its owner can open, unless it is there.
func (s *Shell) CreateFolder(dir string) error {
	_, err := s.on("create", dir, nil, "create")
	return err
}

// Lock keeps other shells from locking the folder until this one ends, however it ends. It clears away
// the draft of one that was cut off.
func (s *Shell) Lock(dir string) error {
	if _, err := s.on("lock", dir, nil, "lock"); err != nil {
		return err
	}
	_, err := s.on("remove", path.Join(dir, draftName), nil, "rm -f")
	return err
}

func (s *Shell) on(verb, file string, body []byte, function string, args ...string) (string, error) {
	said, err := s.call(body, function, append([]string{operand(file)}, args...)...)
	if err != nil {
		return "", fmt.Errorf("%s: cannot %s %s: %w", s.Host, verb, file, err)
	}
	return said, nil
}

// operand keeps a path from being read as an option.
func operand(file string) string {
	if path.IsAbs(file) {
		return file
	}
	return "./" + file
}
