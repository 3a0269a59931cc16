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
	link    = regexp.MustCompile(`\]\(([^):#]+)(?:#[^)]*)?\)`)
)

// Every Go snippet is an excerpt of the file named above it, so it compiles
// and is tested. White space is free to differ.
func TestSnippetsAreExcerpts(t *testing.T) {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), " ") }
	for _, page := range filesEnding(t, ".md") {
		for _, match := range snippet.FindAllStringSubmatch(read(t, page), -1) {
			source, code := match[1], match[2]
			if source == "" {
				t.Errorf("%s: put <!-- from: FILE --> above:\n%s", page, code)
			} else if !strings.Contains(squeeze(read(t, source)), squeeze(code)) {
				t.Errorf("%s: %s does not hold:\n%s", page, source, code)
			}
		}
	}
}

func TestLinksResolve(t *testing.T) {
	for _, page := range filesEnding(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(snippet.ReplaceAllString(read(t, page), ""), -1) {
			_, err := fs.Stat(repo, path.Join(path.Dir(page), match[1]))
			assert.NoError(t, err, page)
		}
	}
}
