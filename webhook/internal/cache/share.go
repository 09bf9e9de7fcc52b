package cache

import (
	"hash/maphash"
	"maps"
	"unique"

	"k8s.io/utils/lru"
)

// share replaces strings with the copies that other objects have.
func share(texts ...*string) {
	for _, text := range texts {
		*text = unique.Make(*text).Value()
	}
}

var (
	seed = maphash.MakeSeed()
	// recentMaps has labels and annotations by their hash. One that falls out is only kept twice.
	recentMaps = lru.New(4096)
)

// sharedMap returns the copy of a map that other objects have, as a MachineSet's Machines mostly have the same labels.
// So nothing may write to a cached object's maps.
func sharedMap(entries map[string]string) map[string]string {
	if len(entries) == 0 {
		return entries
	}
	var sum uint64
	for key, value := range entries {
		sum += maphash.Comparable(seed, [2]string{key, value})
	}
	if known, ok := recentMaps.Get(sum); ok && maps.Equal(known.(map[string]string), entries) {
		return known.(map[string]string)
	}
	compact := make(map[string]string, len(entries))
	for key, value := range entries {
		share(&key, &value)
		compact[key] = value
	}
	recentMaps.Add(sum, compact)
	return compact
}
