package nodefs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/coredns-upstreams/test/lab"
)

func open(t *testing.T) *Shell {
	t.Helper()
	shell, err := Open(t.Context(), Host{})
	lab.Must(t, err)
	t.Cleanup(shell.Close)
	return shell
}

func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	lab.Must(t, err)
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if text, ok := want[entry.Name()]; err != nil || !ok || text != string(content) {
			t.Errorf("%s holds %.40q (%v); want files %q", entry.Name(), content, err, want)
		}
	}
	if len(entries) != len(want) {
		t.Errorf("got files %v, want %q", entries, want)
	}
}

func TestAnyPathAndContentStayText(t *testing.T) {
	t.Chdir(t.TempDir())
	shell := open(t)
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"-", "--help", " ", "'", `"`, `\`, "$HOME", "$(false)", "`false`", "*", ";", "#", "~", "é", "\t", "%s", "\xff", "upstreamsctl:0"}
	for _, first := range pieces {
		dir := first + pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))] + "/" + first
		content := []byte("\nupstreamsctl:0\n")
		for range random.IntN(100_000) {
			content = append(content, byte(random.Uint32()))
		}
		lab.Must(t, shell.CreateFolder(dir))
		lab.Must(t, shell.Lock(dir))
		lab.Must(t, shell.Write(Private, dir+"/f", content, Replacing{}))
		wantFiles(t, dir, map[string]string{"f": string(content)})
		if read, err := shell.Read(dir + "/f"); err != nil || !bytes.Equal(read, content) {
			t.Errorf("%q: read back other bytes: %v", dir, err)
		}
		if info, _ := os.Stat(dir + "/f"); info.Mode() != 0o600 {
			t.Errorf("%q: mode %v", dir, info.Mode())
		}
	}
	if err := shell.CreateFolder("a\nb"); err == nil {
		t.Error("took a path with a line break")
	}
}

func TestBackupsNeverReplaceEachOther(t *testing.T) {
	dir, shell := t.TempDir(), open(t)
	file := dir + "/f"
	lab.Must(t, shell.Write(Private, file, []byte(""), Replacing{BackupSuffix: ".bak"}))
	lab.Must(t, shell.Write(Private, file, []byte("two"), Replacing{SumOf(nil), ".bak"}))
	lab.Must(t, shell.Remove(file, Replacing{SumOf([]byte("two")), ".bak"}))
	wantFiles(t, dir, map[string]string{"f.bak": "", "f.bak+": "two"})
	lab.Must(t, shell.RemovePrefixed(dir+"/*"))
	lab.Must(t, shell.RemovePrefixed(file+".bak+"))
	wantFiles(t, dir, map[string]string{"f.bak": ""})
	if _, err := shell.Read(file); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("read a removed file: %v", err)
	}
}

func TestAnEditMadeMeanwhileStays(t *testing.T) {
	dir, shell := t.TempDir(), open(t)
	lab.Must(t, os.WriteFile(dir+"/f", []byte("edited"), 0o600))
	seen := Replacing{Sum: SumOf([]byte("as it was"))}
	for _, err := range []error{shell.Write(Private, dir+"/f", []byte("new"), seen), shell.Remove(dir+"/f", seen)} {
		if err == nil || !strings.Contains(err.Error(), "changed by someone else") {
			t.Errorf("got %v", err)
		}
	}
	wantFiles(t, dir, map[string]string{"f": "edited"})
}

// cutOff is a connection that breaks in the middle of a file.
type cutOff struct{ io.WriteCloser }

func (c cutOff) Write(p []byte) (int, error) {
	if head, _, found := bytes.Cut(p, []byte(" content")); found {
		n, _ := c.WriteCloser.Write(head)
		return n, io.ErrClosedPipe
	}
	return c.WriteCloser.Write(p)
}

func TestACutOffWriteLeavesTheOldFile(t *testing.T) {
	dir, shell := t.TempDir(), open(t)
	lab.Must(t, os.WriteFile(dir+"/f", []byte("old"), 0o600))
	shell.in = cutOff{shell.in}
	if err := shell.Write(Private, dir+"/f", []byte("new content"), Replacing{SumOf([]byte("old")), ".bak"}); err == nil {
		t.Error("half a file was taken")
	}
	wantFiles(t, dir, map[string]string{"f": "old"})
}

func TestTheShellOutlivesAFailedWrite(t *testing.T) {
	dir, shell := t.TempDir(), open(t)
	commands := strings.Repeat("touch "+dir+"/ran\n", 10_000)
	if err := shell.Write(Private, dir+"/absent/f", []byte(commands), Replacing{}); err == nil {
		t.Error("wrote into a missing folder")
	}
	if err := shell.Stat(dir + "/absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	wantFiles(t, dir, nil)
}

func TestOneShellAtATimeHoldsAFolder(t *testing.T) {
	dir, first, second := t.TempDir(), open(t), open(t)
	lab.Must(t, first.Lock(dir))
	if err := second.Lock(dir); err == nil || !strings.Contains(err.Error(), "another upstreamsctl is working on it") {
		t.Errorf("got %v", err)
	}
	lab.Must(t, os.WriteFile(filepath.Join(dir, draftName), []byte("half"), 0o600))
	lab.Must(t, first.process.Process.Kill())
	lab.Must(t, second.Lock(dir))
	lab.Must(t, second.Write(Private, dir+"/f", []byte("new"), Replacing{}))
	wantFiles(t, dir, map[string]string{"f": "new"})
}

func TestAHostIsNeverAnOption(t *testing.T) {
	argv := Host{SSH: "-v it's", Sudo: true}.command()
	if i := slices.Index(argv, "-v it's"); argv[i-1] != "--" || !strings.HasPrefix(argv[i+1], "sudo -n sh -c '") {
		t.Errorf("got %q", argv)
	}
}

func TestAPublicFileLeavesLaterOnesPrivate(t *testing.T) {
	dir, shell := t.TempDir(), open(t)
	lab.Must(t, shell.Ensure(Public, dir+"/a/b/public", []byte("1")))
	lab.Must(t, shell.Write(Private, dir+"/a/b/private", []byte("2"), Replacing{}))
	for name, want := range map[string]fs.FileMode{"a": 0o755, "a/b": 0o755, "a/b/public": 0o644, "a/b/private": 0o600} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: got %v, %v; want mode %v", name, info, err, want)
		}
	}
}
