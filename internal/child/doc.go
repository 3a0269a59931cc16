// Package child holds what every planner does with the objects that it owns: it
// ties them to their owner, remembers which keys of their metadata it set, caps
// how many a pass creates, and reads and records the server's answer to a write.
package child
