package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"slices"
	"strings"
)

const switchSource = `package %s

import "os"

var plantedBug = os.Getenv("MUTANT")

func plantedValue[T any](name string, mutated, sound T) T {
	if plantedBug == name {
		return mutated
	}
	return sound
}
`

// plant returns source with the mutants in it, and the file that its package then
// needs. A function gets a mutated copy of its body, and a variable of its value.
func plant(source string, mutants []mutant) (planted, switchFile string, err error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, mutants[0].file, source, parser.SkipObjectResolution)
	if err != nil {
		return "", "", err
	}
	offset := func(pos token.Pos) int { return files.Position(pos).Offset }
	text := func(n ast.Node) string { return source[offset(n.Pos()):offset(n.End())] }

	insertions := map[int]string{}
	for _, m := range mutants {
		if strings.Count(source, m.old) != 1 {
			err = errors.Join(err, fmt.Errorf("%s: %s must hold this exactly once: %s", m.name, m.file, m.old))
			continue
		}
		holds := func(n ast.Node) bool { return strings.Contains(text(n), m.old) }
		mutated := func(n ast.Node) string { return strings.Replace(text(n), m.old, m.new, 1) }
		switch f, value := find(file, holds); {
		case f != nil && f.Type.Results != nil:
			results := strings.TrimSuffix(strings.TrimPrefix(text(f.Type.Results), "("), ")")
			if !f.Type.Results.Opening.IsValid() {
				results = text(f.Type.Results)
			}
			insertions[offset(f.Body.Lbrace)+1] += fmt.Sprintf("if plantedBug == %q { return func() (%s) %s() };", m.name, results, mutated(f.Body))
		case f != nil:
			insertions[offset(f.Body.Lbrace)+1] += fmt.Sprintf("if plantedBug == %q { func() %s(); return };", m.name, mutated(f.Body))
		case value != nil:
			insertions[offset(value.Pos())] += fmt.Sprintf("plantedValue(%q, %s, ", m.name, mutated(value))
			insertions[offset(value.End())] += ")"
		default:
			err = errors.Join(err, fmt.Errorf("%s: its text must lie in one function's body or one variable's value", m.name))
		}
	}
	planted = source
	for _, at := range slices.Backward(slices.Sorted(maps.Keys(insertions))) {
		planted = planted[:at] + insertions[at] + planted[at:]
	}
	return planted, fmt.Sprintf(switchSource, file.Name.Name), err
}

// find returns the function whose body matches, or else the value of a package's variable.
func find(file *ast.File, matches func(ast.Node) bool) (*ast.FuncDecl, ast.Expr) {
	for _, decl := range file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Body != nil && matches(decl.Body) {
				return decl, nil
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				if v, ok := spec.(*ast.ValueSpec); ok && decl.Tok == token.VAR && len(v.Values) == 1 && matches(v.Values[0]) {
					return nil, v.Values[0]
				}
			}
		}
	}
	return nil, nil
}
