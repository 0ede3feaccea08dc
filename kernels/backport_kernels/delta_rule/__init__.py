"""The gated delta rule, the recurrence of a GDN layer."""
