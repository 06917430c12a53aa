package wait

import "time"

// Backoff is the pause after a failure that follows this many earlier ones. It doubles from first, up to longest.
func Backoff(first, longest time.Duration, earlierFailures int) time.Duration {
	pause := first
	for range earlierFailures {
		if pause >= longest {
			break
		}
		pause *= 2
	}
	return min(pause, longest)
}
