//! The English names of Whisper's languages. Its tokens have only their codes.

/// Each code, and its names. An underscore stands for a space.
const LANGUAGES: &str = "\
    af:afrikaans am:amharic ar:arabic as:assamese az:azerbaijani ba:bashkir be:belarusian \
    bg:bulgarian bn:bengali bo:tibetan br:breton bs:bosnian ca:catalan,valencian cs:czech cy:welsh \
    da:danish de:german el:greek en:english es:spanish,castilian et:estonian eu:basque fa:persian \
    fi:finnish fo:faroese fr:french gl:galician gu:gujarati ha:hausa haw:hawaiian he:hebrew \
    hi:hindi hr:croatian ht:haitian_creole,haitian hu:hungarian hy:armenian id:indonesian \
    is:icelandic it:italian ja:japanese jw:javanese ka:georgian kk:kazakh km:khmer kn:kannada \
    ko:korean la:latin lb:luxembourgish,letzeburgesch ln:lingala lo:lao lt:lithuanian lv:latvian \
    mg:malagasy mi:maori mk:macedonian ml:malayalam mn:mongolian mr:marathi ms:malay mt:maltese \
    my:burmese,myanmar ne:nepali nl:dutch,flemish nn:nynorsk no:norwegian oc:occitan \
    pa:punjabi,panjabi pl:polish ps:pashto,pushto pt:portuguese ro:romanian,moldavian,moldovan \
    ru:russian sa:sanskrit sd:sindhi si:sinhala,sinhalese sk:slovak sl:slovenian sn:shona \
    so:somali sq:albanian sr:serbian su:sundanese sv:swedish sw:swahili ta:tamil te:telugu \
    tg:tajik th:thai tk:turkmen tl:tagalog tr:turkish tt:tatar uk:ukrainian ur:urdu uz:uzbek \
    vi:vietnamese yi:yiddish yo:yoruba yue:cantonese zh:chinese,mandarin";

/// Each name, with its code.
pub(super) fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
    let entries = LANGUAGES.split(' ').filter_map(|entry| entry.split_once(':'));
    entries.flat_map(|(code, names)| names.split(',').map(move |name| (name, code)))
}

/// The code of a language that is given by its name, its code or its token, in either case.
pub(super) fn code(language: &str) -> String {
    let word = language.to_lowercase().replace(' ', "_");
    let named = names().find(|(name, _)| *name == word).map(|(_, code)| code);
    named.unwrap_or(word.trim_start_matches("<|").trim_end_matches("|>")).to_owned()
}
