package relay

// ThroughFolder returns the init as it is on macOS.
func (i Init) ThroughFolder() Init {
	i.throughFolder = true
	return i
}
