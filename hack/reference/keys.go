package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// writeKeys lists the package's constants that name a label or an annotation.
func writeKeys(page io.Writer, dir string) error {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return err
	}
	rows := map[string][]string{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if declaration, ok := node.(*ast.GenDecl); ok && declaration.Tok == token.CONST {
				addKeys(rows, declaration)
			}
		}
	}
	for _, kind := range []string{"Label", "Annotation"} {
		fmt.Fprintf(page, "\n## %ss\n\n| Key | Go constant and meaning |\n|---|---|\n%s", kind, strings.Join(slices.Sorted(slices.Values(rows[kind])), ""))
	}
	return nil
}

func addKeys(rows map[string][]string, declaration *ast.GenDecl) {
	for _, spec := range declaration.Specs {
		constant := spec.(*ast.ValueSpec)
		name, comment := constant.Names[0].Name, cmp.Or(constant.Doc, declaration.Doc).Text()
		for _, kind := range []string{"Label", "Annotation"} {
			if strings.HasSuffix(strings.TrimSuffix(name, "Prefix"), kind) {
				key := strings.Trim(constant.Values[0].(*ast.BasicLit).Value, `"`)
				rows[kind] = append(rows[kind], fmt.Sprintf("| `%s` | %s |\n", key, cell(comment)))
			}
		}
	}
}
