package controller

import (
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// What workers and repositories say is cut to these limits, so that a record stays within one etcd request.
const (
	maxMessage       = 1000
	maxModuleMessage = 400
	maxWord          = 20
	maxWaitingFor    = 3
	maxWaitingName   = 100
	maxHooks         = 3
)

// truncate cuts text to at most limit bytes of valid UTF-8.
func truncate(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

func clipMessage(text string) string { return problem.Shorten(text, maxMessage) }

func (m moduleResult) clipped() moduleResult {
	m.Name = truncate(m.Name, api.MaxChainName)
	m.Status = truncate(m.Status, maxWord)
	m.Step = truncate(m.Step, maxWord)
	m.Message = truncate(m.Message, maxModuleMessage)
	m.Hint = truncate(m.Hint, maxModuleMessage)
	waitingFor := m.WaitingFor[:min(len(m.WaitingFor), maxWaitingFor)]
	m.WaitingFor = convertAll(waitingFor, func(name string) string { return truncate(name, maxWaitingName) })
	hooks := m.Hooks[:min(len(m.Hooks), maxHooks)]
	m.Hooks = convertAll(hooks, func(line string) string { return truncate(line, api.MaxHookLine+len("…")) })
	return m
}
