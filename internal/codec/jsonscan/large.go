package jsonscan

// A node takes twelve times the bytes of the shortest value. So an array or
// object that is too large keeps no nodes for its members: it is checked whole,
// and scanned again, a page of members at a time, by whoever goes through it.
const (
	maxNodes  = 1 << 18
	pageNodes = 1 << 10
)

// unlist forgets the nodes below an array or object, but not what they noticed.
func (s *Scanner) unlist(container int) {
	m := unlisted
	for _, n := range s.nodes[container+1:] {
		m |= n.marks | n.keyMarks
	}
	s.nodes[container].marks |= m
	s.nodes = s.nodes[:container+1]
}

// finish returns the marks of an array or object that has been scanned.
func (s *Scanner) finish(container int) marks {
	if s.nodes[container].marks != 0 {
		s.unlist(container)
	}
	return s.nodes[container].marks
}

// page lists some members of an unlisted value, from the bracket or comma at i.
// Each page has its own memory, so that a member stays valid like any other.
// It returns nil at the closing bracket.
func (v Value) page(i int) *Scanner {
	data, last := v.s.data, int(v.node.end)-1
	if i == last {
		return nil
	}
	p := &Scanner{data: data, nodes: make([]node, 0, pageNodes)}
	for i != last && len(p.nodes) < pageNodes {
		i = skipSpace(data, i+1)
		var member node
		if v.Kind() == Object {
			end, m := p.text(i + 1)
			member = node{keyStart: int32(i + 1), keyEnd: int32(end - 1), keyMarks: m}
			i = skipSpace(data, skipSpace(data, end)+1)
		}
		p.nodes = append(p.nodes, member)
		i = skipSpace(data, p.value(i, 0))
	}
	p.pos = i
	return p
}
