"""The paper's claims, their tests and the page that shows them."""
