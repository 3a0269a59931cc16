package repocheck

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

// An export is a name that users can refer to.
type export struct {
	name      string // such as pool.Status.Replicas
	commented bool
	json      string // the tag of a field
}

func exports(t *testing.T) (all []export) {
	for _, name := range filesEnding(t, ".go") {
		if strings.HasSuffix(name, "_test.go") || under(name, "examples") != "" || strings.Contains("/"+name, "/internal/") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, read(t, name), parser.ParseComments)
		require.NoError(t, err)
		for _, decl := range file.Decls {
			for _, e := range exportsOf(decl) {
				e.name = path.Dir(name) + "." + e.name
				all = append(all, e)
			}
		}
	}
	return all
}

func exportsOf(decl ast.Decl) (all []export) {
	switch decl := decl.(type) {
	case *ast.FuncDecl:
		if decl.Name.IsExported() && (decl.Recv == nil || ast.IsExported(typeName(decl.Recv.List[0].Type))) {
			all = append(all, export{name: decl.Name.Name, commented: hasProse(decl.Doc)})
		}
	case *ast.GenDecl:
		for _, spec := range decl.Specs {
			switch spec := spec.(type) {
			case *ast.ValueSpec:
				if spec.Names[0].IsExported() {
					all = append(all, export{name: spec.Names[0].Name, commented: hasProse(decl.Doc) || hasProse(spec.Doc)})
				}
			case *ast.TypeSpec:
				if spec.Name.IsExported() {
					all = append(all, export{name: spec.Name.Name, commented: hasProse(decl.Doc) || hasProse(spec.Doc)})
					all = append(all, membersOf(spec)...)
				}
			}
		}
	}
	return all
}

// membersOf returns the fields of a struct or the methods of an interface. An
// embedded one is explained by its type, and any may share a neighbour's comment
// that names it.
func membersOf(spec *ast.TypeSpec) (all []export) {
	var members []*ast.Field
	switch typ := spec.Type.(type) {
	case *ast.StructType:
		members = typ.Fields.List
	case *ast.InterfaceType:
		members = typ.Methods.List
	}
	var above string
	for _, member := range members {
		e := export{name: typeName(member.Type), commented: true}
		if member.Names != nil {
			e.name = member.Names[0].Name
			e.commented = hasProse(member.Doc) || strings.Contains(above, e.name)
		}
		if member.Tag != nil {
			e.json = reflect.StructTag(strings.Trim(member.Tag.Value, "`")).Get("json")
		}
		if above = member.Doc.Text(); ast.IsExported(e.name) {
			e.name = spec.Name.Name + "." + e.name
			all = append(all, e)
		}
	}
	return all
}

func typeName(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.Ident:
		return expr.Name
	case *ast.StarExpr:
		return typeName(expr.X)
	case *ast.SelectorExpr:
		return expr.Sel.Name
	}
	return ""
}

// hasProse reports whether a comment holds more than markers for generators.
func hasProse(doc *ast.CommentGroup) bool {
	for line := range strings.Lines(doc.Text()) {
		if line != "\n" && !strings.HasPrefix(line, "+") {
			return true
		}
	}
	return false
}

func TestEveryExportHasAComment(t *testing.T) {
	for _, e := range exports(t) {
		if !e.commented {
			t.Errorf("%s has no comment", e.name)
		}
	}
}

// apidiff does not look at tags, yet users' resources are stored under these names.
func TestJSONNamesAreAsRecorded(t *testing.T) {
	const record = "internal/repocheck/testdata/json-names.txt"
	have, want := sets.New[string](), sets.New(strings.Split(strings.TrimSpace(read(t, record)), "\n")...)
	for _, e := range exports(t) {
		if e.json != "" {
			have.Insert(fmt.Sprint(e.name, " ", e.json))
		}
	}
	assert.Empty(t, sets.List(want.Difference(have)), "these are stored in users' clusters: undo the change")
	assert.Empty(t, strings.Join(sets.List(have.Difference(want)), "\n"), "add these lines to %s", record)
}
