package keyring

// Seal encrypts what a client is to keep, such as a cookie, so that every member can open it.
// What is sealed for one purpose cannot be opened for another.
func (r *Ring) Seal(purpose string, plain []byte) []byte {
	return newAEAD(derive(r.active.Secret, purpose)).Seal(nil, nil, plain, nil)
}

// Open tries every generation, since members do not move to a new one at the same moment.
func (r *Ring) Open(purpose string, sealed []byte) (plain []byte, ok bool) {
	for _, gen := range r.file.Generations {
		if plain, err := newAEAD(derive(gen.Secret, purpose)).Open(nil, nil, sealed, nil); err == nil {
			return plain, true
		}
	}
	return nil, false
}
