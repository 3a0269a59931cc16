// Package child holds what every planner does with the objects that it owns: it
// ties them to their owner, remembers which keys of their metadata it set, caps
// how many a pass creates, and records what the server made of a write.
package child
