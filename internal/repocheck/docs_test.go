package repocheck

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	snippet = regexp.MustCompile("(?s)(?:<!-- from: (\\S+) -->\\s*)?```go\n(.*?)```")
	code    = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	link    = regexp.MustCompile(`\]\(([^):#]+)(?:#[^)]*)?\)`)
)

// Every Go snippet is an excerpt of the file named above it, so it compiles
// and is tested. White space is free to differ.
func TestSnippetsAreExcerpts(t *testing.T) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	for _, page := range filesEnding(t, ".md") {
		for _, match := range snippet.FindAllStringSubmatch(read(t, page), -1) {
			source, excerpt := match[1], match[2]
			if source == "" {
				t.Errorf("%s: put <!-- from: FILE --> above:\n%s", page, excerpt)
			} else if !strings.Contains(squeeze(read(t, source)), squeeze(excerpt)) {
				t.Errorf("%s: %s does not hold:\n%s", page, source, excerpt)
			}
		}
	}
}

func TestLinksResolve(t *testing.T) {
	for _, page := range filesEnding(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(read(t, page), ""), -1) {
			_, err := fs.Stat(repo, path.Join(path.Dir(page), match[1]))
			assert.NoError(t, err, page)
		}
	}
}
