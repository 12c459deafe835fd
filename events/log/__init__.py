"""The event log: sealed segments of checksummed frames, listed by numbered manifests."""
