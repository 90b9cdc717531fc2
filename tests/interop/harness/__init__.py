"""What the interop tests share: servers, a raw client and the differential run."""
