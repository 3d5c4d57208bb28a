"""What every part needs to outlast a fault: retries, breakers, rate limits and whole files."""
