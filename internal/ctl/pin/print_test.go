package pin

import "testing"

func TestNeighboursShareTheirAdvice(t *testing.T) {
	shared := []Advice{{Description: "Run", Command: "this\x1b"}}
	got := adviceText([]Item{
		{Ref: Ref{"n", "pod", "a"}, Advice: shared},
		{Ref: Ref{"n", "pod", "b"}, Advice: shared},
		{Ref: Ref{"n", "pod", "c"}, Advice: []Advice{{Description: "Add", YAML: "a:\n  b: c\n"}, {Description: "Run", Command: "that"}}},
	})
	const want = `
n/pod/a
n/pod/b
  Fix  Run:
         this\x1b

n/pod/c
  Fix  Add:
         a:
           b: c
  Or   Run:
         that
`
	if got != want {
		t.Errorf("got %s", got)
	}
}
