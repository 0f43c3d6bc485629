"""Train, attack, transfer and fetch jobs, and the store and processes that they run on."""
