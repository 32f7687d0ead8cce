import pytest

SHOTS = "video,f\na,0.5\nb,1.5\nc,2.5\n"


def positives(data):
    return {
        event: "".join(video for video, yes in zip(data.ids, own, strict=True) if yes)
        for event, own in zip(data.events, data.labels.T, strict=True)
    }


@pytest.mark.parametrize(
    ("yes", "no"),
    [("1", "0"), ("+1", "-1"), ("1.", "0."), ("1.0", "0.0"), ("TRUE", "False"), ("y", "N")],
)
def test_yes_and_no_in_any_spelling_and_order_make_one_event(read, yes, no):
    assert positives(read(SHOTS, f"video,label\nc,{no}\nb,{yes}\na,{no}\n")) == {"positive": "b"}


@pytest.mark.parametrize(
    "table",
    [
        "video,label\na,fall\nb,fall;fight\nc,Normal\n",
        "video,label\na,fall.\nb,fight|fall\nc,normal.\n",
        'video,tags\na,fall\nb,"fight, fall"\nc,\n',
        "video,event\na,fall\nb,fall\nb,fight\nc,no\n",
        "video,fall,fight\na,1,0\nb,1,1\nc,0,0\nunused,?,x\n",
        "Labels,for,May\nvideo,fall,fight\na,1,0\nb,1,1\nc,0,0\n",
        "fall,Notes,Video,fight\nyes,,A,no\nyes,dark,B,yes\nno,,C,no\n",
        "a,fall\nb,fall|fight\nc,none\n",
        "fall,a\nfall|fight,b\nnone,c\n",
    ],
)
def test_every_form_of_several_events_agrees(read, table):
    assert positives(read(SHOTS, table)) == {"fall": "ab", "fight": "b"}


def test_numbered_classes_are_events(read):
    table = 'video,label\na,2\nb,"1,3"\nc,3.0\n'
    assert positives(read(SHOTS, table)) == {"1": "b", "2": "a", "3": "bc"}


def test_an_event_may_share_its_name_with_bookkeeping(read):
    table = "video,goal,shot,fold\na,1,1,0\nb,0,1,1\nc,0,0,0\n"
    assert positives(read(SHOTS, table)) == {"goal": "a", "shot": "ab"}


def test_a_first_row_for_another_video_is_no_header(read):
    assert positives(read(SHOTS, "z,yes\na,no\nb,yes\nc,no\n")) == {"positive": "b"}


def test_a_repeated_row_is_harmless(read):
    assert positives(read(SHOTS, "a,1\nb,0\nc,0\na,1.0\n")) == {"positive": "a"}


def test_letter_case_counts_where_it_tells_videos_apart(read):
    assert positives(read("video,f\na,0.5\nA,1.5\n", "a,0\nA,1\n")) == {"positive": "A"}


def test_accents_match_in_either_unicode_form(read):
    data = read("video,f\né,0.5\nb,1.5\n", "e\u0301,1\nb,0\n")
    assert positives(data) == {"positive": "é"}


def test_a_table_replaces_labels_and_gives_groups(read):
    data = read("video,label,f\na,1,0.5\nb,?,1.5\n", "video,label,patient\na,0,p\nb,1,P\n")
    assert positives(data) == {"positive": "b"}
    assert data.groups.tolist() == ["p", "p"]


def test_positive_keeps_one_class(read):
    table = "a,Fall\nb,Fight\nc,Fall\n"
    assert positives(read(SHOTS, table, positive="fall")) == {"Fall": "ac"}
    with pytest.raises(ValueError, match="no event 'fire'; they have Fall, Fight"):
        read(SHOTS, table, positive="fire")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("video,label\na,1\nb,0\nc,0\na,0\n", "'a' is labelled both '0' and '1'"),
        ("video,label\na,cat\nb,dog\nc,dog\na,dog\n", "'a' is labelled both 'cat' and 'dog'"),
        ("video,event\na,Fall\nb,Normal\nc,Fall\na,Normal\n", "both 'Fall' and 'Normal'"),
        ("video,fall,fight\na,1,0\nb,0,1\nc,0,0\na,0,0\n", "'a' is labelled both"),
        ("video,label,camera\na,1,x\nb,0,x\nc,0,y\na,1,y\n", "'a' is in two groups"),
        ("video,label\na,1\nb,\nc,0\n", "'b' has no label"),
        ("video,label\na,1\nb,n/a\nc,0\n", "'b' has no label"),
        ("video,label\na,Fall\nb,\nc,Normal\n", "'b' has no label"),
        ("video,label\na,yes\nb,maybe\nc,no\n", "'b' is labelled 'maybe'"),
        ("video,label\na,1\nb,0.5\nc,0\n", "'b' is labelled '0.5'"),
        ("video,label\na,1\nb,-1\nc,0\n", "mix -1, 0 and 1"),
        ("video,label\na_1,1\nb,0\nc,0\n", "no row for 1 of the 3 videos.*'a'.*'a_1'"),
        ("video,fall,fight\na,1,0\nb,0,x\nc,0,0\n", "not clear.*'fight' is not"),
    ],
)
def test_doubtful_labels_are_refused_by_name(read, table, message):
    with pytest.raises(ValueError, match=f"^Cannot read [^ ]*labels.csv: .*{message}"):
        read(SHOTS, table)
