package children

// A paused Deployment replaces a lost pod from its old template. So a change to what it restarts on waits until it is resumed.

func isPaused(named id, content map[string]any) bool {
	spec, _ := content["spec"].(map[string]any)
	return spec["paused"] == true && isDeployment(named)
}

func isDeployment(named id) bool {
	return named.kind.Group == "apps" && named.kind.Kind == "Deployment"
}

// untilResumed tells a source of the Deployment, if any, that would be paused even after its own change.
func (w *wanted) untilResumed(inv inventory) *wanted {
	for _, user := range w.restarts {
		live := inv[user.id]
		if live == nil || live.tie <= unowned || !isPaused(user.id, live.content) && !isPaused(user.id, user.content) {
			continue
		}
		if isPaused(user.id, merged(user, live).Object) && changesData(w, inv) {
			held := *w
			held.waitsForPaused = user
			return &held
		}
	}
	return w
}
