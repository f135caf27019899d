"""Whose each work is. It is settled here alone, and where there is any doubt it is nobody's."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from course.term.lms.filenames import ANONYMOUS, CANVAS, MOODLE, Origin
from course.term.lms.sheet import Entry, Sheet
from course.term.roster import Roster, Student, login_key, name_key, spellings, words
from course.term.works import Work

IS_ANONYMOUS = "It is anonymous. Once the LMS shows names, grade a new download and sheet."
TEAM_CHANGED = (
    "The roster now has other members in its team. Those that it had at first count, unless "
    "identities.csv says otherwise."
)
SPLIT = "Its folder holds several notebooks of one lesson, so each has a row."


@dataclass(eq=False)
class Claim:
    """A student and their work. For work that is held, `student` is only its label."""

    student: Student
    works: list[Work] = field(default_factory=list)  # the newest first
    entry: Entry | None = None  # in the LMS's sheet
    held: str = ""  # why the work is nobody's
    may_own: list[str] = field(default_factory=list)  # held work that fits this student
    flags: list[str] = field(default_factory=list)
    by_name: bool = False  # nothing surer than a name ties the work to the student
    filed_as: str = ""  # in nbgrader's gradebook, and from one homework to the next
    is_ambiguous: bool = False  # it is held, and some student fits it

    @property
    def is_anonymous(self) -> bool:
        return self.held == IS_ANONYMOUS


@dataclass
class _Finding:
    """Whose the works under one key are, or may be."""

    works: list[Work]
    owners: list[Student] = field(default_factory=list)
    doubt: str = ""  # with it, `owners` are only those who fit
    entries: list[Entry] = field(default_factory=list)
    by_name: bool = False
    flags: list[str] = field(default_factory=list)
    is_sure: bool = False  # by the LMS's id, or by the instructor's word

    @property
    def origin(self) -> Origin:
        """Under its first label, since an LMS may spell a name otherwise in a later download."""
        return replace(self.works[0].origin, label=min(self.works, key=_download).origin.label)


class Identities:
    """`claims` has every student, and `held` the work that is nobody's so far."""

    def __init__(
        self,
        versions: Iterable[list[Work]],
        roster: Roster | None,
        sheet: Sheet | None,
        settled: Mapping[str, list[Student]],
        enrolled: Iterable[str] = (),
    ) -> None:
        """With no `roster`, each work is a student's, who may be `enrolled` in the gradebook."""
        self.roster, self.sheet, self.settled = roster, sheet, settled
        self.entries = {entry.id: entry for entry in sheet.entries} if sheet else {}
        self.links = _links(sheet, roster) if sheet and roster else {}
        self.teams: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries.values():
            for team in entry.teams:
                self.teams[_team_key(team)].append(entry)
        self.maybe_teams: list[str] = []  # Canvas's uploads whose other members are not known
        findings = _without_those_since_named([_Finding(works) for works in versions if works])
        self.names = Counter(name_key(finding.origin.name) for finding in findings)
        self.team_names = Counter(_team_key(finding.origin.name) for finding in findings)
        self.in_new_teams: list[Work] = []  # those whose members were first found just now
        self.enrolled = Roster(map(Student, enrolled))
        self.labels = Counter(login_key(finding.origin.label) for finding in findings)
        for finding in findings:
            self._find(finding)
        self._doubt_rivals(findings)

        entry_of = {student: entry for entry, student in self.links.items()}
        students = roster.students if roster else []
        claims = {s.id: Claim(s, entry=entry_of.get(s), filed_as=s.id) for s in students}
        self.held: list[Claim] = []
        for finding in sorted(findings, key=lambda finding: finding.origin.label):
            (self._hold if finding.doubt else self._enter)(finding, claims)
        if any(held.is_anonymous for held in self.held):
            for claim in (claim for claim in claims.values() if not claim.works):
                claim.may_own.append("all that is anonymous")
        self.claims = sorted(claims.values(), key=lambda claim: claim.student.id)

    def rows_for(self, origin: Origin) -> list[Entry]:
        """The rows of the LMS's sheet that a download's name stands for."""
        if not self.sheet or origin.lms != self.sheet.lms:
            return []
        entry = self.entries.get(origin.lms_id)
        if origin.lms == CANVAS:
            return [entry] if entry else []
        # A team's number is no participant's, though it may equal one.
        if team := self.teams.get(_team_key(origin.name)):
            return team
        is_unnamed = entry and (not origin.name or entry.identifier.startswith(origin.name))
        return [entry] if entry and (is_unnamed or _agree(origin.name, entry.name)) else []

    def _find(self, finding: _Finding) -> None:
        origin, name = finding.origin, name_key(finding.origin.name)
        keys = [origin.label, *([origin.name] if name and self.names[name] == 1 else [])]
        told = next((self.settled[k] for k in map(login_key, keys) if k in self.settled), None)
        if told is not None:
            finding.owners, finding.is_sure = told, True
        elif not self.roster:
            finding.owners = [self._new_student(origin)]
        elif origin.lms == ANONYMOUS:
            finding.doubt = IS_ANONYMOUS
        elif origin.lms != CANVAS and finding.works[0].team and not self.sheet:
            team = next(iter(self.roster.teams(origin.name or origin.label)), [])
            self._give_to_a_team(finding, team, self.roster)
        elif self.sheet and origin.lms == self.sheet.lms:
            self._by_the_sheet(finding, self.roster)
        elif origin.lms == CANVAS and self.roster.is_of_canvas:
            finding.owners, finding.is_sure = self.roster.by_canvas_id(origin.lms_id), True
            finding.doubt = "" if finding.owners else "Its user id is not on the roster."
        else:
            self._by_login_or_name(finding, self.roster)
        if origin.lms == CANVAS and self.roster and told is None:
            self._widen_to_a_team(finding, self.roster)

    def _by_the_sheet(self, finding: _Finding, roster: Roster) -> None:
        origin = finding.origin
        finding.entries = entries = self.rows_for(origin)
        finding.owners = [self.links[entry] for entry in entries if entry in self.links]
        finding.is_sure = True
        if not entries:
            finding.owners = roster.by_name(origin.name)
            finding.doubt = "It fits no row of the LMS's sheet. Is that from the same day?"
        elif len(entries) > 1 and self.team_names[_team_key(origin.name)] > 1:
            finding.doubt = "Two teams have that name."
        elif len(entries) > 1 and not origin.lms_id:
            finding.doubt = "Several students are in no team, and Moodle does not say whose it is."
        elif not any(entry.name for entry in entries) and not finding.owners:
            finding.doubt = IS_ANONYMOUS
        elif not finding.owners:
            finding.owners = roster.by_name(entries[0].name)
            finding.doubt = (
                f"{entries[0]} of the LMS's sheet is not on the roster, or fits several."
            )

    def _by_login_or_name(self, finding: _Finding, roster: Roster) -> None:
        origin = finding.origin
        texts = [origin.name] if origin.lms else [origin.label, *origin.hints]
        by_login = [] if origin.lms else [s for text in texts for s in roster.by_login(text)]
        if origin.lms == CANVAS:  # its user id may be the roster's id, or may equal it by chance
            by_login = [s for s in roster.by_login(origin.lms_id) if _agree(origin.name, s.name)]
        by_name = [student for text in texts for student in roster.by_name(text)]
        finding.owners, finding.by_name = list(dict.fromkeys(by_login or by_name)), not by_login
        if not finding.owners and len(teams := roster.teams(texts[0])) == 1:
            finding.by_name = False
            self._give_to_a_team(finding, teams[0], roster)
            if origin.name and self.names[name_key(origin.name)] > 1:
                finding.doubt = "Two teams have that name."
        elif len(finding.owners) > 1:
            finding.doubt = "It fits more than one student."
        elif not finding.owners:
            finding.doubt = "It fits no student."
        if finding.doubt and origin.lms == MOODLE and not self.sheet:
            finding.doubt += " Moodle's worksheet, given with --sheet, may settle it."

    def _widen_to_a_team(self, finding: _Finding, roster: Roster) -> None:
        """Canvas names a team's file after the team, and gives it the id of one member."""
        origin = finding.origin
        if finding.doubt or not origin.name or len(finding.owners) != 1:
            return
        [member] = finding.owners
        team = next((team for team in roster.teams(origin.name) if member in team), [])
        if team or any(work.team for work in finding.works):
            self._give_to_a_team(finding, team, roster)
        elif not _agree(origin.name, member.name):
            self.maybe_teams.append(origin.label)
            finding.flags.append(
                f"The upload is named {origin.name}. If that is a team, give each member a line in "
                "identities.csv, and otherwise give this student one."
            )

    def _give_to_a_team(self, finding: _Finding, team: list[Student], roster: Roster) -> None:
        """The roster serves all term, and teams change. So a work keeps the members that it had."""
        newest, ids = finding.works[0], sorted(student.id for student in team)
        if not newest.team:
            newest.team = ids or next(work.team for work in finding.works if work.team)
            self.in_new_teams.append(newest)
        finding.owners = [student for member in newest.team for student in roster.find(member)]
        if newest.team != ids:
            finding.flags.append(TEAM_CHANGED)

    def _new_student(self, origin: Origin) -> Student:
        known = (
            self.enrolled.find(origin.label) if self.labels[login_key(origin.label)] == 1 else []
        )
        name = origin.name if origin.lms == MOODLE else ""
        return Student(known[0].id if len(known) == 1 else origin.label, name)

    def _doubt_rivals(self, findings: list[_Finding]) -> None:
        """Two names that fit one student are two people, unless one is a later hand-in by hand."""
        fitting = defaultdict(list)
        for finding in findings:
            for student in [] if finding.doubt else finding.owners:
                fitting[student.id].append(finding)
        for rivals in fitting.values():
            downloads = Counter(rival.works[0].download for rival in rivals)
            systems = Counter(rival.origin.lms for rival in rivals)
            for rival in rivals:
                lms, download = rival.origin.lms, rival.works[0].download
                if not rival.is_sure and (downloads[download] > 1 or (lms and systems[lms] > 1)):
                    rival.doubt = "Other work fits the same student."

    def _enter(self, finding: _Finding, claims: dict[str, Claim]) -> None:
        origin = finding.origin
        if origin.is_split and not self.roster and not finding.is_sure:
            finding.flags.append(SPLIT)
        for student in finding.owners:
            filed_as = self._lasting_id(student)
            claim = claims.setdefault(student.id, Claim(student, filed_as=filed_as))
            if claim.works:
                labels = f"{claim.works[0].origin.label} and {origin.label}"
                claim.flags.append(f"There is work under two names, {labels}. The later counts.")
            claim.works = _newest_first(claim.works, finding.works)
            claim.by_name |= finding.by_name
            claim.flags += finding.flags

    def _hold(self, finding: _Finding, claims: dict[str, Claim]) -> None:
        label, fits = finding.origin.label, " and ".join(map(str, finding.owners[:6]))
        why = f"{finding.doubt} It may be of {fits}." if fits else finding.doubt
        held = Claim(Student(label), finding.works, held=why, is_ambiguous=bool(fits))
        rows = finding.entries if held.is_anonymous else []  # those can be filled all the same
        self.held += [replace(held, entry=entry) for entry in rows] or [held]
        for student in finding.owners:
            claims.setdefault(student.id, Claim(student)).may_own.append(label)

    def _lasting_id(self, student: Student) -> str:
        """Moodle numbers its participants anew for each assignment, so only the name lasts."""
        is_unique = student.name and self.names[name_key(student.name)] == 1
        return student.name if is_unique and not self.enrolled.find(student.id) else student.id


def _without_those_since_named(findings: list[_Finding]) -> list[_Finding]:
    """Canvas's uploads keep their numbers when their names are shown."""
    works = (work for finding in findings for work in finding.works)
    named = {work.origin.number for work in works if work.origin.lms == CANVAS} - {0}
    return [f for f in findings if f.origin.lms != ANONYMOUS or f.origin.number not in named]


def _links(sheet: Sheet, roster: Roster) -> dict[Entry, Student]:
    """The student on the roster that each row of the sheet is."""
    own, enrolled = sheet.students(), set(roster.students)
    by_name = {entry: roster.by_name(entry.name) for entry in sheet.entries}
    surely = {}
    for entry in sheet.entries:
        logins = entry.logins[1:] if sheet.lms == CANVAS else entry.logins
        found = [own[entry]] if own[entry] in enrolled else []
        found = found or (roster.by_canvas_id(entry.id) if sheet.lms == CANVAS else [])
        found = found or [student for login in logins for student in roster.by_login(login)]
        if sheet.lms == CANVAS:
            found = found or [s for s in roster.by_login(entry.id) if s in by_name[entry]]
        surely[entry] = list(dict.fromkeys(found))
    # Where ids or addresses tie the two lists together, a row that has another is a namesake's.
    taken = {student for found in surely.values() for student in found}
    fits = {e: surely[e] or ([] if taken and e.logins else by_name[e]) for e in sheet.entries}
    counts = Counter(student for found in fits.values() for student in found)
    return {e: found[0] for e, found in fits.items() if len(found) == 1 and counts[found[0]] == 1}


def _agree(in_a_file_name: str, name: str) -> bool:
    """An older Moodle puts the team's name before the student's."""
    return any(
        spelling and name_key(in_a_file_name).endswith(spelling) for spelling in spellings(name)
    )


def _team_key(name: str) -> str:
    """Moodle leaves some signs out of a folder's name."""
    return " ".join(words(re.sub(r"""[&<>"`|':\\/]""", "", name)))


def _newest_first(some: list[Work], others: list[Work]) -> list[Work]:
    """Canvas may give a team's uploads different members' ids, but numbers them all in order."""
    works = some + others
    if some and all(work.origin.number for work in works):
        return sorted(works, key=lambda work: work.origin.number, reverse=True)
    return sorted(works, key=_download, reverse=True)


def _download(work: Work) -> int:
    return work.download
