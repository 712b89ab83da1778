//! Replication slots and senders: who waits for one, and what is left for others.
