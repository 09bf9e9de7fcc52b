package view

// groupBy keeps the order in which the groups first appear.
func groupBy[T any, Key comparable](items []T, key func(T) Key) [][]T {
	var groups [][]T
	places := map[Key]int{}
	for _, item := range items {
		k := key(item)
		place, seen := places[k]
		if !seen {
			place, groups = len(groups), append(groups, nil)
			places[k] = place
		}
		groups[place] = append(groups[place], item)
	}
	return groups
}
