package nodefs

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"path"
	"strconv"
)

// draftName starts with a dot and has no known extension, so k3s ignores it. The next write replaces one that was left.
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

// RemovePrefixed removes the files whose paths begin with prefix.
func (s *Shell) RemovePrefixed(prefix string) error {
	_, err := s.on("remove", prefix, nil, "sweep")
	return err
}

// Touch gives a file, if it is there, a new modification time.
func (s *Shell) Touch(file string) error {
	_, err := s.on("touch", file, nil, "touch -c")
	return err
}

// Stat gives nil for a path that is there, and fs.ErrNotExist for one that is not.
func (s *Shell) Stat(file string) error {
	_, err := s.on("open", file, nil, "exists")
	return err
}

// CreateFolder makes a folder that only its owner can open, unless it is there.
func (s *Shell) CreateFolder(dir string) error {
	_, err := s.on("create", dir, nil, "create")
	return err
}

// Lock keeps other shells from locking the folder until this one ends, however it ends.
func (s *Shell) Lock(dir string) error {
	_, err := s.on("lock", dir, nil, "lock")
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
