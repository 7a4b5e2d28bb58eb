//go:build netns

package bench

import (
	"fmt"
	"math"
	"strings"
)

// chart draws a grid of bars: a row for each case, a column for each forwarder, p99 on a log scale.
func chart(rows []row, subjects []subject) string {
	const left, top, column, rowHeight, decade = 205, 72, 150, 28, 34
	width, height := left+column*len(subjects), top+rowHeight*len(rows)+8
	var svg strings.Builder
	text := func(x, y int, attributes, content string) {
		fmt.Fprintf(&svg, "<text x=\"%d\" y=\"%d\" %s>%s</text>\n", x, y, attributes, content)
	}
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#222">`, width, height)
	svg.WriteString("\n" + `<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	text(10, 22, `font-size="15" font-weight="bold"`, "99th percentile of the time to an answer")
	text(10, 40, `fill="#555"`, "Log scale from 1 ms to 5 s; shorter is better. Red: some queries failed.")
	for j, who := range subjects {
		text(left+j*column, top-6, `font-weight="bold"`, who.name)
	}
	for i, r := range rows {
		y := top + i*rowHeight
		text(left-10, y+18, `text-anchor="end"`, r.name)
		for j, s := range r.scores {
			x, colour, label := left+j*column, "#c9d1d9", shortMilliseconds(s.p99)+" ms"
			switch {
			case !s.started:
				text(x+4, y+18, `fill="#b42318"`, "cannot start")
				continue
			case s.failed > 0:
				colour, label = "#f4a9a0", fmt.Sprintf("%s, %.3g%% fail", label, 100*float64(s.failed)/float64(s.clients))
			case j == 0:
				colour = "#8fd3a8"
			}
			length := max(2, decade*math.Log10(milliseconds(s.p99)))
			fmt.Fprintf(&svg, "<rect x=\"%d\" y=\"%d\" width=\"%.0f\" height=\"22\" fill=\"%s\"/>\n", x, y+3, length, colour)
			text(x+4, y+18, `font-size="11"`, label)
		}
	}
	return svg.String() + "</svg>\n"
}
