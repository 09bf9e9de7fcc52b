package view

// ownerTable never cuts a name, since commands take them. With long ones, the spare columns give way in turn.
func (p *page) ownerTable(rows [][]span, spare ...string) {
	if !p.Namespaces {
		dropColumn(rows, "NAMESPACE")
	}
	for _, heading := range spare {
		if !p.Wide && tableWidth(rows) > p.columns() {
			dropColumn(rows, heading)
		}
	}
	p.table(0, rows)
}

func tableWidth(rows [][]span) int {
	total := -gap
	for _, width := range columnWidths(rows) {
		total += width + gap
	}
	return total
}
