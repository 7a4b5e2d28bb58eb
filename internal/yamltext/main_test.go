package yamltext

import (
	"flag"
	"log"
	"testing"
)

// The property tests draw the same cases at each run, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
