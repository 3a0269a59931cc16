package instanceset

// ReasonOrdinalsNotEnough says that a template of a flat set is waiting for ordinals.
const ReasonOrdinalsNotEnough = "OrdinalsNotEnough"
