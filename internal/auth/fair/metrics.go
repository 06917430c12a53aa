package fair

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// refusals is in the default registry, as etcd's metrics are, since queues are made in packages that have no other.
// Its label is Config.What, and so never names a credential.
var refusals = promauto.NewCounterVec(prometheus.CounterOpts{
	Name: "tfstate_slot_refusals_total", Help: "Requests that waited in vain for a slot, by the kind of work.",
}, []string{"work"})
