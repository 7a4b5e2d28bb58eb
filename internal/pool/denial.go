package pool

// awaitsEarlier asks the servers whose word counts before denier's, and reports whether one of them
// has yet to answer. Many nodes list a private resolver before a public one that denies its names.
func (q *query) awaitsEarlier(denier *lane) bool {
	if q.pool.options.Policy != Sequential {
		return false
	}
	awaited := false
	for rank := range q.plan.members[:denier.rank] {
		m := &q.plan.members[rank]
		hasSay := m.role.active() || m.role == roleDoubted
		if q.laneOf(m.server) == nil && (hasSay || m.role == roleDown && q.wantsOpinion(m)) {
			q.ask(rank, asOpinion)
		}
		switch l := q.laneOf(m.server); {
		case m.role == roleUnchecked:
			awaited = true
		case l == nil || l.outcome != waiting || m.role == roleOut:
		case m.role == roleDown:
			awaited = !q.reached(l.firstSent.Add(l.usual)) || awaited
		default:
			awaited = true
		}
	}
	return awaited
}

// wantsOpinion reports whether a server that is down may know the name all the same. One that serves
// only its own zones looks like a failing one for as long as it is asked about others.
func (q *query) wantsOpinion(m *member) bool {
	if m.private.Load() {
		return true
	}
	if m.reason != Failing || q.soughtOpinion {
		return false
	}
	q.soughtOpinion = true
	return q.pool.budget.spend()
}
