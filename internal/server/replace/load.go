package replace

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/coredns/caddy"

	"example.com/coredns-upstreams/internal/api"
)

// takeOverLoading gets the value of -conf in coremain's place, which leaves its loader with nothing
// to load. Caddy then asks the default loader, at the start and at every reload.
func takeOverLoading(slot *api.Slot) {
	var own flag.FlagSet
	conf := own.String("conf", "", "")
	flag.Lookup("conf").Value = own.Lookup("conf").Value
	caddy.SetDefaultCaddyfileLoader("default", caddy.LoaderFunc(func(string) (caddy.Input, error) {
		if *slot > 0 {
			return sidecarInput(*slot), nil
		}
		input, err := load(*conf)
		if err != nil && *conf != "" {
			err = fmt.Errorf("loading Caddyfile via flag: %w", err) // the words that people search for
		}
		return input, err
	}))
}

// load reads what coremain would.
func load(conf string) (caddy.Input, error) {
	if conf == "stdin" {
		return caddy.CaddyfileFromPipe(os.Stdin, ownType)
	}
	path := cmp.Or(conf, caddy.DefaultConfigFile)
	contents, err := os.ReadFile(filepath.Clean(path))
	if conf == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, nil // Caddy falls back on CoreDNS's built-in Corefile
	}
	if err != nil {
		return nil, err
	}
	return caddy.CaddyfileInput{Contents: contents, Filepath: path, ServerTypeName: ownType}, nil
}
