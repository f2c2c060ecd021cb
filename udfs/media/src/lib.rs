//! Image decoding and resizing for dj-sql.
