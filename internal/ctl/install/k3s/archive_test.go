package k3s

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func archiveOf(t *testing.T, image, arch string) []byte {
	t.Helper()
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	files := fstest.MapFS{
		"config":        {Data: fmt.Appendf(nil, `{"architecture": %q}`, arch)},
		"manifest.json": {Data: fmt.Appendf(nil, `[{"RepoTags": [%q], "Config": "config"}]`, image)},
		"z-layer":       {Data: make([]byte, 8000)},
	}
	if err := errors.Join(archive.AddFS(files), archive.Close()); err != nil {
		t.Fatal(err)
	}
	return content.Bytes()
}

func TestFindArchives(t *testing.T) {
	const amd64, arm = "coredns-upstreams-v1-amd64.tar", "coredns-upstreams-v1-arm.tar"
	v1 := archiveOf(t, "localhost/a:v1", "amd64")
	for want, files := range map[string]map[string][]byte{
		"coredns-upstreams/image-v1 2":  {amd64: v1, arm: archiveOf(t, "localhost/a:v1", "arm"), "coredns-upstreams-v1-linux-arm.tar.gz": nil},
		"holds no coredns-upstreams":    {"other.tar": v1},
		"holds both":                    {amd64: v1, arm: archiveOf(t, "localhost/a:v2", "arm")},
		"not a whole image archive":     {amd64: v1[:4000]},
		"is not an image reference":     {amd64: archiveOf(t, "a:../../b", "amd64")},
		"names no architecture":         {amd64: archiveOf(t, "a:v1", "")},
		"if it is compressed":           {amd64: bytes.Repeat([]byte("\x1f\x8b"), 600)},
		"does not name exactly one ima": {amd64: nil},
	} {
		dir := t.TempDir()
		for name, content := range files {
			if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		archives, err := FindArchives(dir)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(archives.label(), " ", len(archives.byArch))
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnyTagGivesALabelAndAFileName(t *testing.T) {
	for _, image := range []string{"a:v1_", "a:" + strings.Repeat("v", 128), "host:5000/a"} {
		if version := strings.TrimPrefix((&Archives{image: image}).label(), labelPrefix); len(version) != 12 || strings.Contains(version, "/") {
			t.Errorf("%s gives %q", image, version)
		}
	}
}

func TestOneArchiveMayHaveAnyName(t *testing.T) {
	file := filepath.Join(t.TempDir(), "coredns-upstreams-v1-amd64 (1)")
	if err := os.WriteFile(file, archiveOf(t, "localhost/a:v1", "arm64"), 0o600); err != nil {
		t.Fatal(err)
	}
	if archives, err := FindArchives(file); err != nil || len(archives.byArch) != 1 || archives.byArch["arm64"] != file {
		t.Errorf("got %v, %v", archives, err)
	}
	if _, err := FindArchives(os.DevNull); err == nil || !strings.Contains(err.Error(), "not a directory") {
		t.Errorf("got %v", err)
	}
}
