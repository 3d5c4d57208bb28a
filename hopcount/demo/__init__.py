"""A throwaway install with sample links and traffic."""
