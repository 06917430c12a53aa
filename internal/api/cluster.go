package api

// The values of Member.Role.
const (
	RoleLeader   = "leader"
	RoleFollower = "follower"
	RoleLearner  = "learner"
)

// Member is one member of the cluster, or one that is listed and has yet to join.
type Member struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// Role is "learner" for all that have no vote, joined or not.
	Role   string `json:"role"`
	Joined bool   `json:"joined"`
	// Healthy means that it votes, answers and can reach a majority.
	Healthy bool   `json:"healthy"`
	Problem string `json:"problem,omitempty"`
	Version string `json:"version,omitempty"`
	// Size is that of its database file, in bytes.
	Size      int64 `json:"size"`
	SizeInUse int64 `json:"size_in_use"`
	// Lag is how many changes it has yet to apply.
	Lag uint64 `json:"lag"`
}

// ClusterStatus is the cluster as one member sees it.
type ClusterStatus struct {
	AnsweredBy  string `json:"answered_by"`
	Initialized bool   `json:"initialized"`
	Quorum      bool   `json:"quorum"`
	// FailuresTolerated is how many more members may fail before the cluster stops serving.
	FailuresTolerated int      `json:"failures_tolerated"`
	Summary           string   `json:"summary"`
	Hint              string   `json:"hint,omitempty"`
	Members           []Member `json:"members"`
}

// Removal names a member that has been removed.
type Removal struct {
	Name string `json:"name"`
}
