//! Which way up an image is.

use image::metadata::Orientation;

/// The orientation in the EXIF data or, failing that, in the XMP data, as Pillow reads them.
pub(crate) fn find(exif: Option<&[u8]>, xmp: Option<&[u8]>) -> Orientation {
    let exif = exif.map(|exif| exif.strip_prefix(b"Exif\0\0").unwrap_or(exif));
    exif.and_then(Orientation::from_exif_chunk)
        .or_else(|| in_xmp(&String::from_utf8_lossy(xmp?)))
        .unwrap_or(Orientation::NoTransforms)
}

fn in_xmp(xmp: &str) -> Option<Orientation> {
    let digit = xmp.split("tiff:Orientation").skip(1).find_map(|rest| {
        rest.strip_prefix("=\"").or(rest.strip_prefix('>'))?.chars().next()?.to_digit(10)
    });
    Orientation::from_exif(digit? as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exif_comes_before_xmp() {
        let exif = b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
        let (attribute, element) = (b"<a tiff:Orientation=\"3\"/>", b"<tiff:Orientation>8<");
        assert_eq!(find(Some(exif), Some(attribute)), Orientation::Rotate90);
        assert_eq!(find(Some(b"damaged"), Some(attribute)), Orientation::Rotate180);
        assert_eq!(find(None, Some(element)), Orientation::Rotate270);
        assert_eq!(find(None, None), Orientation::NoTransforms);
    }
}
