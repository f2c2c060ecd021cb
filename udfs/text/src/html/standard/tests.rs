//! The expected texts are those of Lexbor, through selectolax 1.0.2.

use super::text;
use crate::testing::for_texts;

fn check(cases: &[(&str, &str)]) {
    for (html, expected) in cases {
        assert_eq!(text(html), *expected, "{html:?}");
    }
}

#[test]
fn tags_and_comments_end_where_the_standard_says() {
    check(&[
        ("a<b c='>' d=e/>f<3 </>g</ h>i<?j>k<l", "af<3 gik"),
        ("a<!-->b<!--!>--!>c<!-- > -->d<![CDATA[e>f]]><!--g", "abcdf]]>"),
        ("a\r\nb\rc\0&#0;&#13;&notit;&am</>p;</", "a\nb\nc\u{fffd}\r¬it;&amp;</"),
    ]);
}

#[test]
fn raw_text_keeps_its_tags() {
    check(&[
        ("<title><b>&lt;\0</TITLE ><style>&lt;</styles></style>", "<b><\u{fffd}&lt;</styles>"),
        ("<script><!--<script></script>--></script>a", "<!--<script></script>-->a"),
        ("<pre>\n\na</pre><textarea>\nb</textarea><plaintext></plaintext>", "\nab</plaintext>"),
        ("a<noscript><b>b</b></noscript><template><p>c</template>d", "abd"),
    ]);
}

#[test]
fn space_counts_from_the_head_on() {
    check(&[
        (" <!DOCTYPE html> <html> &#32;<head>\t</head>\n<title>a</title>b</html> ", "\ta\nb "),
        ("<p> <frameset>a\n<noframes><b></noframes>", "\n<b>"),
        ("a<frameset>b", "ab"),
    ]);
}

#[test]
fn text_outside_cells_moves_before_its_table() {
    check(&[
        ("<table>a<tr>b<td>c</td> </tr>d", "abdc "),
        ("<table><td><table><td>a</td>b</table></td>c</table>d", "cbad"),
        ("<table><caption>a<col> b<td>c<tr><div> </div><style>d</style>", "b a cd"),
        ("<p><b></p><table><td>a</td>b<!----> </table>", "b a"),
    ]);
}

#[test]
fn foreign_content_has_no_raw_text() {
    check(&[
        ("<svg><style><g>a</style><![CDATA[<b>]]>\0</svg><style><g>", "a<b>\u{fffd}<g>"),
        ("<svg><desc><style><g></style></desc><p><style><i>", "<g><i>"),
        ("<b><div><math></b><style><g></style><svg/><style><i>", "<g><i>"),
    ]);
}

#[test]
fn deep_nesting_needs_no_call_stack() {
    for opener in ["<div>", "<b>", "<table><td>", "<svg>", "<a><p><i x>"] {
        assert_eq!(text(&(opener.repeat(20_000) + "a" + &"</q></b>".repeat(20_000))), "a");
    }
}

#[test]
fn no_arrangement_of_tags_loses_or_repeats_text() {
    #[rustfmt::skip]
    const PIECES: &[&str] = &[
        "é", "é", " ", "<table>", "</table>", "<tr>", "</tr>", "<td>", "</td>", "<caption>", "<col>",
        "<b>", "</b>", "<a>", "<p>", "</p>", "<li>", "<form>", "</form>", "<svg>", "<desc>",
        "<math>", "<mi>", "<select>", "<object>", "</object>", "<title>", "</title>", "</head>",
    ];
    for_texts(PIECES, 60, |html| {
        assert_eq!(text(html).matches('é').count(), html.matches('é').count());
    });
}
