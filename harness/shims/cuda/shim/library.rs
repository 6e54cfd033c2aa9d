//! The memory that NVIDIA's libraries take for themselves.
